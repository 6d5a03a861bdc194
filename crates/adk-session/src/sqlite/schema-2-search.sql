-- The searchable text of events. An id is the session's, shifted left by 24 bits, plus the number of
-- passages before it in that session.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    start INTEGER NOT NULL,
    origin INTEGER NOT NULL,
    terms TEXT NOT NULL
) STRICT;

ALTER TABLE sessions ADD passages INTEGER NOT NULL DEFAULT 0;

-- The terms are made by the program, and this tokeniser only splits them at their spaces.
CREATE VIRTUAL TABLE passage_terms
USING fts5 (terms, content = '', columnsize = 0, detail = none, tokenize = ascii);

-- Finding one passage under a common term reads a whole page of the index, so its pages are small.
INSERT INTO passage_terms (passage_terms, rank)
VALUES ('secure-delete', 1), ('automerge', 8), ('pgsz', 500);

-- Each commit to `passage_terms` is costly, so passages wait here to enter it together.
CREATE TABLE recent_passages (id INTEGER PRIMARY KEY) STRICT;

CREATE TRIGGER session_deleted AFTER DELETE ON sessions BEGIN
    INSERT INTO passage_terms (passage_terms, rowid, terms)
    SELECT 'delete', id, terms FROM passages
    WHERE id >= OLD.id << 24 AND id < (OLD.id + 1) << 24 AND id NOT IN recent_passages;
    DELETE FROM recent_passages WHERE id >= OLD.id << 24 AND id < (OLD.id + 1) << 24;
    DELETE FROM passages WHERE id >= OLD.id << 24 AND id < (OLD.id + 1) << 24;
END;

-- If it is set, the events after this position were written by an older program, and have no passages.
ALTER TABLE sessions ADD unindexed_after INTEGER;
UPDATE sessions SET unindexed_after = 0;
CREATE INDEX unindexed_sessions ON sessions (id) WHERE unindexed_after IS NOT NULL;

CREATE TRIGGER older_append AFTER UPDATE OF events ON sessions
WHEN NEW.format < 2 AND NEW.unindexed_after IS NULL BEGIN
    UPDATE sessions SET unindexed_after = OLD.events WHERE id = NEW.id;
END;
