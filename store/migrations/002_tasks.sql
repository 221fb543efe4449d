-- +goose Up
CREATE TABLE task_lists (
    principal TEXT NOT NULL,
    list      TEXT NOT NULL,
    last_id   BIGINT NOT NULL,
    PRIMARY KEY (principal, list)
);
CREATE TABLE tasks (
    principal   TEXT NOT NULL,
    list        TEXT NOT NULL,
    id          BIGINT NOT NULL,
    subject     TEXT NOT NULL,
    description TEXT NOT NULL,
    active_form TEXT NOT NULL,
    metadata    TEXT NOT NULL,
    status      TEXT NOT NULL DEFAULT 'pending',
    owner       TEXT NOT NULL DEFAULT '',
    claimed_in  TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (principal, list, id)
);
CREATE TABLE task_blocks (
    principal TEXT NOT NULL,
    list      TEXT NOT NULL,
    blocker   BIGINT NOT NULL,
    blocked   BIGINT NOT NULL,
    PRIMARY KEY (principal, list, blocker, blocked),
    FOREIGN KEY (principal, list, blocker) REFERENCES tasks ON DELETE CASCADE,
    FOREIGN KEY (principal, list, blocked) REFERENCES tasks ON DELETE CASCADE
);
CREATE INDEX task_blocks_by_blocked ON task_blocks (principal, list, blocked, blocker);
