-- +goose Up
CREATE TABLE jobs (
    id          TEXT PRIMARY KEY,
    principal   TEXT NOT NULL,
    workspace   TEXT NOT NULL,
    name        TEXT NOT NULL,
    -- work is versioned JSON: the prompt, and the rights that its creator had.
    work        TEXT NOT NULL,
    -- A job has a cron expression, or else the hash of its webhook's secret.
    cron        TEXT NOT NULL,
    secret_hash TEXT NOT NULL,
    recurring   BOOLEAN NOT NULL,
    -- holder is the process that alone fires a job which is not durable.
    holder      TEXT NOT NULL,
    next_at     BIGINT NOT NULL,
    created_at  BIGINT NOT NULL
);
CREATE INDEX jobs_by_owner ON jobs (principal, workspace);
CREATE INDEX jobs_by_time ON jobs (next_at);

CREATE TABLE job_runs (
    id         TEXT PRIMARY KEY,
    job        TEXT NOT NULL,
    principal  TEXT NOT NULL,
    workspace  TEXT NOT NULL,
    status     TEXT NOT NULL,
    log        TEXT NOT NULL,
    started_at BIGINT NOT NULL
);
CREATE INDEX job_runs_by_owner ON job_runs (principal, workspace, started_at);
