-- Every value that a queue has given its ticket, written before it is pushed.

-- +goose Up
CREATE TABLE runway_tickets (
    queue  $KEY NOT NULL,
    ticket $KEY NOT NULL,
    PRIMARY KEY (queue, ticket)
);
