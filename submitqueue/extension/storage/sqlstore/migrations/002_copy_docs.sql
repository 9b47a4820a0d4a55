-- A copy's doc says which ref it was submitted from. It is NULL in older rows.

-- +goose Up
ALTER TABLE runway_copies ADD COLUMN doc $BLOB;
