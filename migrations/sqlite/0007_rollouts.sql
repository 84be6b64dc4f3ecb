-- `due_at` is when its execution is to be looked at next, and null without one.
CREATE TABLE rollouts (
    id TEXT PRIMARY KEY,
    repository TEXT,
    pull_request TEXT,
    due_at BIGINT,
    updated_at BIGINT NOT NULL,
    sealed BLOB NOT NULL
);
CREATE INDEX rollouts_by_pull_request ON rollouts (pull_request, id) WHERE pull_request IS NOT NULL;
CREATE INDEX rollouts_by_due_time ON rollouts (due_at) WHERE due_at IS NOT NULL;

-- Empty for a plan that was made for a rollout and has joined none yet.
ALTER TABLE plans ADD COLUMN rollout_id TEXT;
CREATE INDEX plans_by_rollout ON plans (rollout_id) WHERE rollout_id IS NOT NULL;

-- When a scheduled execution is to be looked at next.
ALTER TABLE plans ADD COLUMN due_at BIGINT;
CREATE INDEX plans_by_due_time ON plans (due_at) WHERE due_at IS NOT NULL;
