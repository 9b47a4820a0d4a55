package gitrepo

import "time"

func (c Config) CollectingEvery(interval time.Duration) Config {
	c.collectEvery = interval
	return c
}
