-- +goose Up
ALTER TABLE approvals ADD COLUMN has_approvers BOOLEAN NOT NULL DEFAULT FALSE;

-- A pass is a link, a session or another short-lived secret of the console's. Only its hash is kept.
CREATE TABLE console_passes (
    hash       TEXT PRIMARY KEY,
    principal  TEXT NOT NULL,
    subject    TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX console_passes_by_expiry ON console_passes (expires_at);

CREATE TABLE artifacts (
    id         TEXT PRIMARY KEY,
    principal  TEXT NOT NULL,
    path       TEXT NOT NULL,
    title      TEXT NOT NULL,
    html       TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (principal, path)
);
