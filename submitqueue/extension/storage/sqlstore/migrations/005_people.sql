-- The record of who did what, and the sessions of people who have signed in.

-- +goose Up
CREATE TABLE gateway_actions (
    number  $SERIAL,
    queue   $KEY NOT NULL,
    done_at BIGINT NOT NULL,
    doc     $BLOB NOT NULL
);
CREATE INDEX gateway_actions_queue ON gateway_actions (queue, number);
CREATE INDEX gateway_actions_done ON gateway_actions (done_at);
CREATE TABLE gateway_sessions (
    digest     $KEY NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    doc        $BLOB NOT NULL
);
CREATE INDEX gateway_sessions_expiry ON gateway_sessions (expires_at);
