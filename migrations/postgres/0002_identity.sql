-- A `hash` is a keyed hash of a secret. The secret itself is never stored.

-- `terms` is JSON that never changes. `holder` is the actor that the token stands for, and `identity` is its id.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    terms TEXT NOT NULL,
    identity TEXT NOT NULL,
    holder TEXT NOT NULL,
    holder_seen_at BIGINT NOT NULL,
    parent_id TEXT REFERENCES tokens (id) ON DELETE CASCADE,
    last_used_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX tokens_by_identity ON tokens (identity);
CREATE INDEX tokens_by_parent ON tokens (parent_id);

-- A browser is signed in either with a token or as a person.
CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    token_id TEXT REFERENCES tokens (id) ON DELETE CASCADE,
    person_id TEXT,
    person TEXT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_person ON sessions (person_id);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

CREATE TABLE sign_in_links (
    hash TEXT PRIMARY KEY,
    token_id TEXT NOT NULL REFERENCES tokens (id) ON DELETE CASCADE,
    landing TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
