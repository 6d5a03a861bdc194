ALTER TABLE adk.sessions
    -- The idempotency keys that calls had before the session was imported, as a JSON object.
    ADD imported_keys text,
    -- Whether a lease was taken from its holder, and no writer has written and let go since.
    ADD taken_over boolean NOT NULL DEFAULT false,
    -- The build `checked_by` can read the first `checked` events, and agrees with their index.
    ADD checked bigint NOT NULL DEFAULT 0,
    ADD checked_by text,
    -- The format version of the session's latest writer.
    ADD format integer NOT NULL DEFAULT 1;

CREATE FUNCTION adk.check_again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE adk.sessions SET checked = 0, outline = NULL
    WHERE id IN (OLD.session, NEW.session) AND (checked > 0 OR outline IS NOT NULL);
    RETURN NULL;
END $$;

-- The events of a session that is being deleted are removed by a trigger, and need no check.
CREATE TRIGGER event_changed AFTER UPDATE OF session, seq, body OR DELETE ON adk.events
FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION adk.check_again();

-- A program that was connected while the schema was migrated never looks at the version again, so
-- this keeps it from the sessions of newer programs.
CREATE FUNCTION adk.refuse_older_writer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.format < (SELECT format FROM adk.sessions
        WHERE app = NEW.app AND user_id = NEW.user_id AND name = NEW.name FOR NO KEY UPDATE)
    THEN
        RAISE 'a newer release has used this session; restart with that release';
    END IF;
    RETURN NEW;
END $$;

-- A later version widens this condition to the versions before it.
CREATE TRIGGER older_writer BEFORE INSERT ON adk.sessions
FOR EACH ROW WHEN (NEW.format < 2) EXECUTE FUNCTION adk.refuse_older_writer();

-- The bytes of files and of tools' records, by their SHA-256, in chunks of 1 MiB.
CREATE TABLE adk.chunks (
    session bigint NOT NULL REFERENCES adk.sessions ON DELETE CASCADE,
    digest text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (session, digest, number)
);

-- Compressing a chunk takes longer than writing it.
ALTER TABLE adk.chunks ALTER bytes SET STORAGE EXTERNAL;
