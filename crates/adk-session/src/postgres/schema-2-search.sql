-- The searchable text of events. An id is the session's, shifted left by 24 bits, plus the number of
-- passages before it in that session. The terms are made by the program, and no parser touches them.
CREATE TABLE adk.passages (
    id bigint PRIMARY KEY,
    seq bigint NOT NULL,
    start bigint NOT NULL,
    origin bigint NOT NULL,
    lexemes tsvector GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED,
    terms text NOT NULL
);

ALTER TABLE adk.passages ALTER lexemes SET STORAGE MAIN;

-- Every search reads the whole list of pending entries, so it is kept short.
CREATE INDEX passages_by_lexeme ON adk.passages USING gin (lexemes)
WITH (gin_pending_list_limit = 256);

ALTER TABLE adk.sessions
    ADD passages bigint NOT NULL DEFAULT 0,
    -- If it is set, the events after this position were written by an older program, and have no
    -- passages.
    ADD unindexed_after bigint DEFAULT 0;
ALTER TABLE adk.sessions ALTER unindexed_after DROP DEFAULT;
CREATE INDEX unindexed_sessions ON adk.sessions (id) WHERE unindexed_after IS NOT NULL;

CREATE FUNCTION adk.note_older_append() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.unindexed_after := coalesce(OLD.unindexed_after, OLD.events);
    RETURN NEW;
END $$;

CREATE TRIGGER older_append BEFORE UPDATE OF events ON adk.sessions
FOR EACH ROW WHEN (NEW.format < 2) EXECUTE FUNCTION adk.note_older_append();

-- Stores a JSON array of passages, which `total`, the session's number of them, already counts.
CREATE FUNCTION adk.add_passages(session bigint, total bigint, added json) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    earlier bigint := total - json_array_length(added);
BEGIN
    IF earlier < total THEN
        INSERT INTO adk.passages (id, seq, start, origin, terms)
        SELECT (session << 24) + earlier + p.n - 1, p.seq, p.start, p.origin, p.terms
        FROM ROWS FROM (
            json_to_recordset(added) AS (seq bigint, start bigint, origin bigint, terms text)
        ) WITH ORDINALITY AS p (seq, start, origin, terms, n)
        WHERE earlier + p.n <= 16000000;
    END IF;
END $$;

CREATE FUNCTION adk.delete_passages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM adk.passages WHERE id >= OLD.id << 24 AND id < (OLD.id + 1) << 24;
    RETURN NULL;
END $$;

CREATE TRIGGER session_deleted AFTER DELETE ON adk.sessions
FOR EACH ROW EXECUTE FUNCTION adk.delete_passages();

-- For common terms it is quicker to read backwards than to sort all matches, so each query gets a
-- plan of its own. For rare ones that would read the whole table, so the index is asked first.
CREATE FUNCTION adk.newest_passages(query tsquery, most bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET enable_seqscan = off SET jit = off SET work_mem = '32MB'
AS $$
DECLARE
    ids bigint[] := ARRAY (SELECT id FROM adk.passages WHERE lexemes @@ query LIMIT most * 2);
BEGIN
    IF cardinality(ids) < most * 2 THEN
        RETURN ARRAY (SELECT id FROM unnest(ids) AS id ORDER BY id DESC LIMIT most);
    END IF;
    RETURN ARRAY (SELECT id FROM adk.passages WHERE lexemes @@ query ORDER BY id DESC LIMIT most);
END $$;
