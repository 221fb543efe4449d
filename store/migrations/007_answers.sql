-- +goose Up
-- fingerprint now names a call in one conversation, and call_fingerprint the call alone.
ALTER TABLE approvals ADD COLUMN call_fingerprint TEXT NOT NULL DEFAULT '';
UPDATE approvals SET call_fingerprint = fingerprint;
-- whole_preview is a JSON string, where request holds only the preview's start.
ALTER TABLE approvals ADD COLUMN whole_preview TEXT NOT NULL DEFAULT '';

-- An answer outlives its approval.
CREATE TABLE answers (
    id          TEXT PRIMARY KEY,
    principal   TEXT NOT NULL,
    verdict     TEXT NOT NULL,
    approval    TEXT NOT NULL,
    answered_at BIGINT NOT NULL
);
CREATE INDEX answers_by_time ON answers (answered_at);

-- What has been allowed for a conversation: a rule, or else the one call with this fingerprint.
CREATE TABLE grants (
    conversation TEXT NOT NULL,
    id           TEXT NOT NULL,
    principal    TEXT NOT NULL,
    rule         TEXT NOT NULL,
    fingerprint  TEXT NOT NULL,
    summary      TEXT NOT NULL,
    approval     TEXT NOT NULL,
    given_by     TEXT NOT NULL,
    given_at     BIGINT NOT NULL,
    PRIMARY KEY (conversation, id)
);

-- A console page or a terminal that would show a new approval. A principal of '' sees everyone's.
CREATE TABLE watchers (
    id         TEXT PRIMARY KEY,
    principal  TEXT NOT NULL,
    in_groups  TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
