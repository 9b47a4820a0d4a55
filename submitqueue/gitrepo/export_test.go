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

var ResolveURL = resolveURL

// ProlongAbsences has each submodule's remote that is away have been so for longer.
func (r *Repo) ProlongAbsences(by time.Duration) {
	for _, url := range r.remotes.away.Keys() {
		a, _ := r.remotes.away.Get(url)
		r.remotes.away.Add(url, absence{a.first.Add(-by), a.latest})
	}
}
