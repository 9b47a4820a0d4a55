-- Only tests that have been flaky or are in quarantine have a row.

-- +goose Up
CREATE TABLE gateway_quarantine (
    queue $KEY NOT NULL,
    test  $KEY NOT NULL,
    doc   $BLOB NOT NULL,
    PRIMARY KEY (queue, test)
);
CREATE TABLE orchestrator_tests (
    queue      $KEY NOT NULL,
    test       $KEY NOT NULL,
    updated_at BIGINT NOT NULL,
    doc        $BLOB NOT NULL,
    PRIMARY KEY (queue, test)
);
CREATE TABLE stovepipe_tests (
    queue      $KEY NOT NULL,
    test       $KEY NOT NULL,
    updated_at BIGINT NOT NULL,
    doc        $BLOB NOT NULL,
    PRIMARY KEY (queue, test)
);
