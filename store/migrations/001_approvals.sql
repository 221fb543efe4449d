-- +goose Up
CREATE TABLE approvals (
    id          TEXT PRIMARY KEY,
    principal   TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    request     TEXT NOT NULL,
    verdict     TEXT NOT NULL DEFAULT '',
    settled_by  TEXT NOT NULL DEFAULT '',
    created_at  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL,
    UNIQUE (principal, fingerprint)
);
CREATE INDEX approvals_by_expiry ON approvals (expires_at);
