CREATE TABLE adk.format (version integer NOT NULL);
INSERT INTO adk.format VALUES (0);

CREATE TABLE adk.sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    uid text NOT NULL,
    -- Raised by each writer when it opens the session, and checked by each of its writes.
    epoch bigint NOT NULL,
    events bigint NOT NULL,
    updated_ms bigint NOT NULL,
    -- The store that holds the lease, if any, and which of its writers does.
    holder text,
    ticket bigint NOT NULL,
    lease_until timestamptz NOT NULL,
    -- The number of the store's last append here, by which it recognises one whose answer it lost.
    last_append bigint NOT NULL DEFAULT 0,
    UNIQUE (app, user_id, name)
) WITH (fillfactor = 70);

-- Values are JSON in text columns, because jsonb cannot hold a NUL and reorders keys. Topics, keys
-- and names may be of any length and hold any character, so their SHA-256 is what is indexed.
CREATE TABLE adk.events (
    session bigint NOT NULL REFERENCES adk.sessions ON DELETE CASCADE,
    seq bigint NOT NULL,
    private boolean NOT NULL,
    topic bytea,
    body text NOT NULL,
    PRIMARY KEY (session, seq)
);

CREATE INDEX events_by_topic ON adk.events (session, topic, seq) WHERE topic IS NOT NULL;

CREATE TABLE adk.session_state (
    session bigint NOT NULL REFERENCES adk.sessions ON DELETE CASCADE,
    digest bytea NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (session, digest)
);

-- An app's keys have an empty user.
CREATE TABLE adk.shared_state (
    app text COLLATE "C" NOT NULL,
    user_id text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (app, user_id, digest)
);

CREATE TABLE adk.checkpoints (
    session bigint NOT NULL REFERENCES adk.sessions ON DELETE CASCADE,
    digest bytea NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (session, digest)
);

-- A delivered signal keeps its row, without a body, so that its sender cannot post it twice.
CREATE TABLE adk.inbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session bigint NOT NULL REFERENCES adk.sessions ON DELETE CASCADE,
    holder text NOT NULL,
    ticket bigint NOT NULL,
    token text NOT NULL,
    body text,
    UNIQUE (session, token)
);

CREATE INDEX inbox_by_holder ON adk.inbox (holder, id) WHERE body IS NOT NULL;
