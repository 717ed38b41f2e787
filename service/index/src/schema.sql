-- Sessions and streams go by the archive's keys. Hashes are XXH3, stored as signed integers.

CREATE TABLE state (
    -- What the index was made from: the format, the archive and the redaction rules.
    stamp INTEGER NOT NULL,
    -- Whether the file may still hold bytes of a session that was removed.
    has_remains INTEGER NOT NULL
) STRICT;

CREATE TABLE sessions (
    session INTEGER PRIMARY KEY,
    identity INTEGER NOT NULL,
    title INTEGER NOT NULL
) STRICT;

-- How far each stream has been read, and what its reader remembers there.
CREATE TABLE positions (
    session INTEGER NOT NULL,
    stream INTEGER NOT NULL,
    line INTEGER NOT NULL,
    carry TEXT NOT NULL,
    PRIMARY KEY (session, stream)
) STRICT, WITHOUT ROWID;

-- The row id is a `PassageId`. The text comes split and folded, and is not stored.
CREATE VIRTUAL TABLE passages USING fts5 (
    words, content = '', contentless_delete = 1, tokenize = 'ascii'
);
INSERT INTO passages (passages, rank) VALUES ('automerge', 8), ('hashsize', 4194304);

CREATE TABLE models (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE) STRICT;

-- Each stream's copy of a model call. A fork repeats the calls of its origin.
CREATE TABLE calls (
    key INTEGER NOT NULL,
    stream INTEGER NOT NULL,
    session INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    model INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (key, stream)
) STRICT, WITHOUT ROWID;

-- Sums over one copy of each call.
CREATE TABLE tallies (
    session INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    model INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (session, slot, model)
) STRICT, WITHOUT ROWID;
