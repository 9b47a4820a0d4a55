package gitrepo

import "time"

func (c Config) CollectingEvery(interval time.Duration) Config {
	c.collectEvery = interval
	return c
}

// KeepingOrigin has a listing of trunk and the tags serve checkouts however slowly the test runs.
func (c Config) KeepingOrigin() Config {
	c.originLife = time.Hour
	return c
}

func (c Config) LimitingChanges(bytes int64) Config {
	c.maxChangeBytes = bytes
	return c
}
