-- Notifications that a receiver has not yet accepted. Claiming one moves `due_at` past the end of the attempt.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    receiver TEXT NOT NULL,
    plan_id TEXT NOT NULL,
    body TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);
CREATE INDEX outbox_by_due_time ON outbox (receiver, due_at);
CREATE INDEX outbox_by_plan ON outbox (receiver, plan_id, id);
