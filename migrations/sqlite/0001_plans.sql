-- Times are milliseconds since 1970. A sealed column is JSON, compressed, then encrypted with the data key.

-- The data key and the digest key, each encrypted with the operator's key.
CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
);

-- `record` is the plan without its objects, as JSON. The other columns repeat parts of it for searching.
CREATE TABLE plans (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    cluster TEXT NOT NULL,
    namespace TEXT NOT NULL,
    set_name TEXT,
    title TEXT,
    repository TEXT,
    pull_request TEXT,
    commit_id TEXT,
    author TEXT NOT NULL,
    search TEXT NOT NULL,
    superseded_by TEXT,
    expires_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX plans_by_state ON plans (state, id);
CREATE INDEX plans_by_cluster ON plans (cluster, id);
CREATE INDEX plans_by_set ON plans (set_name, id) WHERE set_name IS NOT NULL;
CREATE INDEX plans_by_repository ON plans (repository, id) WHERE repository IS NOT NULL;
CREATE INDEX plans_by_pull_request ON plans (pull_request, id) WHERE pull_request IS NOT NULL;
CREATE INDEX plans_by_commit ON plans (commit_id, id) WHERE commit_id IS NOT NULL;
CREATE INDEX plans_by_author ON plans (author, id);
CREATE INDEX plans_by_expiry ON plans (expires_at) WHERE state IN ('pending', 'approved');
CREATE INDEX plans_by_update ON plans (updated_at);

-- The large parts of a plan, sealed: its inputs, its objects as shown, and the steps that execute them.
CREATE TABLE plan_parts (
    plan_id TEXT NOT NULL REFERENCES plans (id) ON DELETE CASCADE,
    part TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (plan_id, part)
);

-- Hashes of the objects that executing the plan reads or writes.
CREATE TABLE plan_locks (
    plan_id TEXT PRIMARY KEY REFERENCES plans (id) ON DELETE CASCADE,
    locks BLOB NOT NULL
);

CREATE TABLE executions (
    id TEXT PRIMARY KEY,
    plan_id TEXT NOT NULL REFERENCES plans (id) ON DELETE CASCADE,
    attempt BIGINT NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (plan_id, attempt)
);

-- What an execution was about to write, and what came of it. Rows are only appended.
CREATE TABLE journal (
    execution_id TEXT NOT NULL REFERENCES executions (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    kind TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (execution_id, position)
);

-- Work that is not finished. `id` is the plan's for planning, and the execution's for executing.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    plan_id TEXT NOT NULL UNIQUE REFERENCES plans (id) ON DELETE CASCADE,
    lease TEXT,
    lease_until BIGINT NOT NULL DEFAULT 0,
    claims BIGINT NOT NULL DEFAULT 0,
    cancelled BIGINT NOT NULL DEFAULT 0,
    position BIGINT NOT NULL DEFAULT 0,
    done BIGINT NOT NULL DEFAULT 0,
    total BIGINT NOT NULL
);

CREATE TABLE sets (
    cluster TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    plan_id TEXT NOT NULL REFERENCES plans (id),
    executed_at BIGINT NOT NULL,
    objects BIGINT NOT NULL,
    drift TEXT,
    checked_at BIGINT NOT NULL,
    PRIMARY KEY (cluster, namespace, name)
);
CREATE INDEX sets_by_plan ON sets (plan_id);

CREATE TABLE idempotency_keys (
    id TEXT PRIMARY KEY,
    request TEXT NOT NULL,
    sealed BLOB NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

-- Outlives the plans that it names.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    plan_id TEXT,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_plan ON audit (plan_id, id);
CREATE INDEX audit_by_actor ON audit (actor, id);

CREATE TRIGGER audit_keeps_entries BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_keeps_contents BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
