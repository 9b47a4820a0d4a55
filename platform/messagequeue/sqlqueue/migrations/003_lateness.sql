-- +goose Up

-- How long, in microseconds, the row had been due when it was last claimed. The claim
-- overwrites due_at before it reads the row, so it keeps the difference here.
ALTER TABLE mq_lanes ADD COLUMN claimed_late BIGINT NOT NULL DEFAULT 0;
