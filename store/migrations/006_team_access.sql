-- +goose Up
-- disabled_reason counts only while disabled is set.
ALTER TABLE users ADD COLUMN disabled_reason TEXT NOT NULL DEFAULT 'revoked';
-- access_version counts the changes to what an admin sees and sets, so that a form can tell when it is out of date.
ALTER TABLE users ADD COLUMN access_version BIGINT NOT NULL DEFAULT 0;
-- lapses_at is when a user of the OIDC provider's loses access, unless it confirms them again. 0 is never.
ALTER TABLE users ADD COLUMN lapses_at BIGINT NOT NULL DEFAULT 0;
-- Tokens that the provider issued before claims_from are refused.
ALTER TABLE users ADD COLUMN claims_from BIGINT NOT NULL DEFAULT 0;
CREATE INDEX users_by_lapse ON users (lapses_at);
CREATE INDEX users_by_lower_name ON users (lower(name));

ALTER TABLE tokens ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN used_at BIGINT NOT NULL DEFAULT 0;

-- The groups that the server's settings name, for commands that read no settings.
CREATE TABLE team_groups (name TEXT PRIMARY KEY);

-- One value sealed under the secret key, by which a replica tells whether it has the right one.
CREATE TABLE secret_key_check (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    sealed TEXT NOT NULL
);

DELETE FROM approvals WHERE principal IN (SELECT name FROM users WHERE disabled);
