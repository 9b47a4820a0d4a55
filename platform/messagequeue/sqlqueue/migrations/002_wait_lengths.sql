-- +goose Up

-- The length in microseconds of the lease or delay that ends at due_at. If due_at is
-- further off than this, the clock has been set back. A delay that was stored
-- without its length counts as over.
ALTER TABLE mq_lanes ADD COLUMN wait_length BIGINT NOT NULL DEFAULT 0;
