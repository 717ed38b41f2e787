-- Times are milliseconds since the Unix epoch. Hashes are XXH3, stored as signed integers.

CREATE TABLE state (
    identity INTEGER NOT NULL,
    -- Whether the file may still hold bytes of a session that was removed.
    has_remains INTEGER NOT NULL
) STRICT;
INSERT INTO state VALUES (random(), FALSE);

-- Sessions never to capture again, each as a hash of its agent, folder and id.
CREATE TABLE forgotten (hash INTEGER PRIMARY KEY) STRICT;

-- When damage took the record of what may leave. A session that began earlier waits for `save`.
CREATE TABLE doubts (at INTEGER NOT NULL) STRICT;

-- Agent folders that hooks have reported, besides those in the config.
CREATE TABLE folders (
    agent TEXT NOT NULL,
    dir TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (agent, dir, data)
) STRICT, WITHOUT ROWID;

-- The folder is part of a session's identity, so that a copy in another folder cannot reach this
-- one's backend. The facts are as the agent wrote them, not redacted.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    external_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    dir TEXT NOT NULL,
    data TEXT NOT NULL,
    active_at INTEGER,
    started_at INTEGER,
    cwd TEXT,
    project TEXT,
    branch TEXT,
    model TEXT,
    -- When the retention limit took its streams.
    expired_at INTEGER,
    title TEXT,
    title_is_chosen INTEGER NOT NULL DEFAULT 0,
    first_prompt TEXT,
    UNIQUE (external_id, agent, dir)
) STRICT;
CREATE INDEX sessions_expired ON sessions (active_at) WHERE expired_at IS NOT NULL;
CREATE INDEX sessions_by_activity ON sessions (active_at);
CREATE INDEX sessions_by_project ON sessions (project, active_at);

-- Every folder and repository that a session has worked in, which exclusions are matched against.
CREATE TABLE workplaces (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    dir TEXT NOT NULL,
    PRIMARY KEY (session, dir)
) STRICT, WITHOUT ROWID;

-- An append-only sequence of records. Record n here is line n + line_offset of the backend's file.
CREATE TABLE streams (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    subagent_id TEXT,
    capability TEXT,
    metadata TEXT,
    lines INTEGER NOT NULL DEFAULT 0,
    uploaded_lines INTEGER NOT NULL DEFAULT 0,
    uploaded_chunks INTEGER NOT NULL DEFAULT 0,
    line_offset INTEGER NOT NULL DEFAULT 0,
    -- Set when the backend will take no more of this stream.
    refusal TEXT,
    UNIQUE (session, name)
) STRICT;
CREATE INDEX streams_by_subagent ON streams (subagent_id) WHERE subagent_id IS NOT NULL;

-- One source's content between two rewrites: its blocks in order, then `provisional`.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stream INTEGER NOT NULL REFERENCES streams ON DELETE CASCADE,
    part TEXT NOT NULL,
    path TEXT NOT NULL,
    shape TEXT NOT NULL,
    superseded INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    lines INTEGER NOT NULL DEFAULT 0,
    -- How the last archived line ended.
    ending TEXT NOT NULL DEFAULT 'newline',
    inode INTEGER,
    -- The source's stamp when it was last read to its end.
    stamp INTEGER,
    cursor TEXT,
    captured_at INTEGER NOT NULL,
    -- Bytes after the last whole line, which the agent may still change.
    provisional BLOB
) STRICT;
CREATE INDEX versions_by_stream ON versions (stream, part);

-- Original bytes, as one zstd frame. Only a line past the size limit spans blocks.
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY,
    version INTEGER NOT NULL REFERENCES versions ON DELETE CASCADE,
    stream INTEGER NOT NULL,
    start_byte INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    hash INTEGER NOT NULL,
    -- The stream's records that this block adds.
    start_line INTEGER NOT NULL,
    end_line INTEGER NOT NULL,
    is_document INTEGER NOT NULL,
    -- A JSON array: which of its lines add nothing, because the stream has them already.
    repeated TEXT NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX blocks_by_version ON blocks (version, start_byte, bytes, hash);
CREATE INDEX blocks_by_stream ON blocks (stream, end_line);

-- Lines that earlier versions put in the stream, and that this version has not shown again yet.
CREATE TABLE expected_repeats (
    version INTEGER NOT NULL REFERENCES versions ON DELETE CASCADE,
    hash INTEGER NOT NULL,
    remaining INTEGER NOT NULL,
    PRIMARY KEY (version, hash)
) STRICT, WITHOUT ROWID;

-- One-line notes, redacted by the rules of their day. The columns from `dir` on say where one came
-- from, and so who may read it.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    resolved_at INTEGER,
    dir TEXT NOT NULL,
    main_dir TEXT NOT NULL,
    agent TEXT,
    agent_dir TEXT,
    backend_url TEXT,
    session INTEGER REFERENCES sessions ON DELETE SET NULL,
    -- A JSON array: the workplaces of its session, once that is forgotten.
    workplaces TEXT NOT NULL DEFAULT '[]'
) STRICT;
CREATE INDEX notes_by_project ON notes (project, kind, resolved_at);

-- Ends of sessions for the metadata-only destination. A row outlives its body, so that an end that
-- is reported again is not sent again.
CREATE TABLE ingest_queue (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    ended_at INTEGER NOT NULL,
    resumed_at INTEGER,
    url TEXT NOT NULL,
    body TEXT,
    PRIMARY KEY (session, ended_at)
) STRICT, WITHOUT ROWID;
CREATE INDEX ingest_unsent ON ingest_queue (url, ended_at) WHERE body IS NOT NULL;

-- A session's tie to a backend. With `streams.uploaded_lines`, this is the upload queue.
CREATE TABLE uploads (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    backend_url TEXT NOT NULL,
    state TEXT NOT NULL,
    remote_id TEXT,
    -- Hashes of what the backend was last told, and of the key that `remote_id` belongs to.
    key_hash INTEGER,
    description_hash INTEGER,
    summary_hash INTEGER,
    ended_at INTEGER,
    end_reason TEXT,
    end_sent INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The commits and pull requests that a session made. Those with a `url` are posted to its backend.
CREATE TABLE links (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    -- A commit's full id, or a pull request's URL.
    target TEXT NOT NULL,
    url TEXT,
    made_at INTEGER NOT NULL,
    sent INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session, target)
) STRICT;
CREATE INDEX links_by_target ON links (target);
