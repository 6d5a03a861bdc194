-- The idempotency keys that calls had before the session was imported, as a JSON object.
ALTER TABLE sessions ADD imported_keys TEXT;

-- The build `checked_by` can read the first `checked` events, and agrees with how they are indexed.
ALTER TABLE sessions ADD checked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD checked_by TEXT;

CREATE TRIGGER event_changed AFTER UPDATE OF session, seq, body ON events BEGIN
    UPDATE sessions SET checked = 0, outline = NULL WHERE id = NEW.session;
END;

CREATE TRIGGER event_replaced AFTER INSERT ON events
WHEN NEW.seq <= (SELECT checked FROM sessions WHERE id = NEW.session) BEGIN
    UPDATE sessions SET checked = 0, outline = NULL WHERE id = NEW.session;
END;

-- The format version of the session's latest writer. A program that had the file open while it was
-- migrated never looks at the version again, so this keeps it from the sessions of newer programs.
ALTER TABLE sessions ADD format INTEGER NOT NULL DEFAULT 1;

CREATE TRIGGER older_writer BEFORE INSERT ON sessions
WHEN NEW.format < (SELECT format FROM sessions WHERE (app, user, name) = (NEW.app, NEW.user, NEW.name))
BEGIN
    SELECT RAISE(ABORT, 'a newer release has used this session; restart with that release');
END;

-- The bytes of files and of tools' records, by their SHA-256, in chunks of 1 MiB.
CREATE TABLE chunks (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    digest TEXT NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (session, digest, number)
) STRICT;
