CREATE TABLE sessions (
    -- Locks and inboxes go by this id, so that of a deleted session is never used again.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    app TEXT NOT NULL,
    user TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    -- Raised by each writer when it opens the session, and checked by each of its writes.
    epoch INTEGER NOT NULL,
    events INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    UNIQUE (app, user, name)
) STRICT;

CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    private INTEGER NOT NULL,
    topic TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (session, seq)
) STRICT;

CREATE INDEX events_by_topic ON events (session, topic, seq) WHERE topic IS NOT NULL;

-- A user's keys have an empty session name, and an app's keys an empty user too.
CREATE TABLE state (
    app TEXT NOT NULL,
    user TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (app, user, session, key)
) STRICT;

CREATE TABLE checkpoints (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name TEXT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (session, name)
) STRICT;

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    epoch INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
