-- A fold over the session's events as JSON, which each append brings up to date, and the parts of it
-- by which sessions are found.
ALTER TABLE sessions ADD outline TEXT;
ALTER TABLE sessions ADD status TEXT;
ALTER TABLE sessions ADD due_ms INTEGER;
ALTER TABLE sessions ADD holds_queue INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD needs_person INTEGER NOT NULL DEFAULT 0;

-- A worker has been given the session, and no other is given it before this time.
ALTER TABLE sessions ADD claimed_until_ms INTEGER NOT NULL DEFAULT 0;

CREATE INDEX sessions_of_app ON sessions (app, updated_ms DESC, user, name);
CREATE INDEX sessions_of_user ON sessions (app, user, updated_ms DESC, name);
CREATE INDEX sessions_by_status ON sessions (app, status, updated_ms DESC, user, name)
WHERE status <> 'completed' AND status <> 'unfinished';
CREATE INDEX sessions_for_people ON sessions (app, updated_ms DESC, user, name) WHERE needs_person;
CREATE INDEX due_sessions ON sessions (app, due_ms) WHERE due_ms IS NOT NULL;

CREATE TABLE queue (
    position INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (session, id)
) STRICT;

-- How many sessions each user has in each app. The app's own number has an empty user.
CREATE TABLE session_counts (
    user TEXT NOT NULL,
    app TEXT NOT NULL,
    sessions INTEGER NOT NULL,
    PRIMARY KEY (user, app)
) STRICT, WITHOUT ROWID;

INSERT INTO session_counts
SELECT user, app, count(*) FROM sessions WHERE user <> '' GROUP BY app, user
UNION ALL SELECT '', app, count(*) FROM sessions GROUP BY app;

CREATE TRIGGER session_counted AFTER INSERT ON sessions BEGIN
    INSERT INTO session_counts VALUES ('', NEW.app, 1), (NEW.user, NEW.app, 1)
    ON CONFLICT DO UPDATE SET sessions = sessions + 1;
END;

CREATE TRIGGER session_uncounted AFTER DELETE ON sessions BEGIN
    UPDATE session_counts SET sessions = sessions - 1 WHERE user IN ('', OLD.user) AND app = OLD.app;
    DELETE FROM session_counts WHERE user IN ('', OLD.user) AND app = OLD.app AND sessions = 0;
END;
