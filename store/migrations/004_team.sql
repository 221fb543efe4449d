-- +goose Up
-- Each change to a user takes the next revision, by which replicas learn of it.
CREATE TABLE team_revision (latest BIGINT NOT NULL);
INSERT INTO team_revision (latest) VALUES (0);

CREATE TABLE users (
    name            TEXT PRIMARY KEY,
    -- An admin sets these two, and the OIDC provider the next two, as of claimed_at.
    given_groups    TEXT NOT NULL DEFAULT '',
    given_admin     BOOLEAN NOT NULL DEFAULT FALSE,
    claimed_groups  TEXT NOT NULL DEFAULT '',
    claimed_admin   BOOLEAN NOT NULL DEFAULT FALSE,
    claimed_at      BIGINT NOT NULL DEFAULT 0,
    disabled        BOOLEAN NOT NULL DEFAULT FALSE,
    revision        BIGINT NOT NULL,
    created_at      BIGINT NOT NULL
);
CREATE INDEX users_by_revision ON users (revision);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    principal  TEXT NOT NULL REFERENCES users,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX tokens_by_user ON tokens (principal);

CREATE TABLE user_rules (
    principal TEXT NOT NULL REFERENCES users,
    rule      TEXT NOT NULL,
    PRIMARY KEY (principal, rule)
);

CREATE TABLE credentials (
    principal  TEXT NOT NULL,
    name       TEXT NOT NULL,
    sealed     TEXT NOT NULL,
    held_until BIGINT NOT NULL,
    PRIMARY KEY (principal, name)
);

CREATE TABLE audit (
    id         TEXT PRIMARY KEY,
    principal  TEXT NOT NULL,
    -- These two are in microseconds.
    started_at BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    line       TEXT NOT NULL
);
CREATE INDEX audit_by_start ON audit (started_at);
CREATE INDEX audit_by_user ON audit (principal, started_at);
CREATE INDEX audit_by_writing ON audit (written_at);
