ALTER TABLE adk.sessions
    -- A fold over the session's events as JSON, which each append brings up to date, and the parts
    -- of it by which sessions are found.
    ADD outline text,
    ADD status text COLLATE "C",
    ADD due_ms bigint,
    ADD holds_queue boolean NOT NULL DEFAULT false,
    ADD needs_person boolean NOT NULL DEFAULT false,
    -- A worker has been given the session, and no other is given it before this time.
    ADD claimed_until_ms bigint NOT NULL DEFAULT 0;

CREATE INDEX sessions_of_app ON adk.sessions (app, updated_ms DESC, user_id, name);
CREATE INDEX sessions_of_user ON adk.sessions (app, user_id, updated_ms DESC, name);
CREATE INDEX sessions_by_status ON adk.sessions (app, status, updated_ms DESC, user_id, name)
WHERE status <> 'completed' AND status <> 'unfinished';
CREATE INDEX sessions_for_people ON adk.sessions (app, updated_ms DESC, user_id, name)
WHERE needs_person;
CREATE INDEX due_sessions ON adk.sessions (app, due_ms) WHERE due_ms IS NOT NULL;

CREATE TABLE adk.queue (
    session bigint NOT NULL REFERENCES adk.sessions ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    body text NOT NULL,
    PRIMARY KEY (session, id)
);

-- How many sessions each user has in each app. The app's own number has an empty user. A number is
-- the sum of up to 16 rows, so that sessions which are made at once seldom wait for each other.
CREATE TABLE adk.session_counts (
    user_id text COLLATE "C" NOT NULL,
    app text COLLATE "C" NOT NULL,
    part bigint NOT NULL,
    sessions bigint NOT NULL,
    PRIMARY KEY (user_id, app, part)
) WITH (fillfactor = 50);

INSERT INTO adk.session_counts
SELECT user_id, app, id % 16, count(*) FROM adk.sessions WHERE user_id <> '' GROUP BY 1, 2, 3
UNION ALL SELECT '', app, id % 16, count(*) FROM adk.sessions GROUP BY 2, 3;

CREATE FUNCTION adk.count_session() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    s record := CASE TG_OP WHEN 'INSERT' THEN NEW ELSE OLD END;
    change bigint := CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END;
BEGIN
    INSERT INTO adk.session_counts AS c
    VALUES ('', s.app, s.id % 16, change), (s.user_id, s.app, s.id % 16, change)
    ON CONFLICT (user_id, app, part) DO UPDATE SET sessions = c.sessions + change;
    IF change < 0 THEN
        DELETE FROM adk.session_counts
        WHERE user_id IN ('', s.user_id) AND app = s.app AND part = s.id % 16 AND sessions = 0;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER session_counted AFTER INSERT OR DELETE ON adk.sessions
FOR EACH ROW EXECUTE FUNCTION adk.count_session();
