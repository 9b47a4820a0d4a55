-- Stats are answered from these indexes, and open no doc.
-- reviewed is a request's time in the status waiting, which waited leaves out.
-- took is how long a build ran. It is NULL in older rows.
-- A horizon's ended_at is the latest of any row that was pruned.

-- +goose Up
ALTER TABLE gateway_requests ADD COLUMN reviewed BIGINT;
ALTER TABLE gateway_requests ADD COLUMN is_try BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX gateway_requests_stats ON gateway_requests (queue, status, waited, ended_at, reviewed, is_try);
ALTER TABLE orchestrator_builds ADD COLUMN took BIGINT;
CREATE INDEX orchestrator_builds_stats ON orchestrator_builds (queue, ended_at, flaky, took);
ALTER TABLE horizons ADD COLUMN ended_at BIGINT NOT NULL DEFAULT 0;
-- Earlier pruning did not record that time. It was before the end of the oldest request that is left.
UPDATE horizons SET ended_at = COALESCE((
    SELECT r.ended_at - 1 FROM gateway_requests r WHERE r.queue = horizons.queue AND r.ended_at > 0 ORDER BY r.number LIMIT 1
), 0) WHERE table_name = 'gateway_requests' AND ended_at = 0;
