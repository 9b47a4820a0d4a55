package config

import "cmp"

// WithDatabases returns a copy of the config with other values of database and queue_database.
func (c *Config) WithDatabases(database, queueDatabase string) (*Config, error) {
	other := *c
	other.Database, other.QueueDatabase = database, queueDatabase
	return &other, cmp.Or(checkDatabase("the new database", &other.Database, false), checkDatabase("the new queue database", &other.QueueDatabase, true))
}
