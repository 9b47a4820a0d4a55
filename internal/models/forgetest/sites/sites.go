// Package sites lists the forges that the contract suite and the scenarios run on.
package sites

import (
	"testing"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/giteatest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
)

// All has a row for each forge's model, and for each real server that the environment names.
func All() []forgetest.Site {
	return append([]forgetest.Site{
		githubtest.Site,
		gitlabtest.Site,
	}, giteatest.Sites()...)
}

// Each runs a parallel subtest on every site.
func Each(t *testing.T, test func(*testing.T, forgetest.Site)) {
	for _, site := range All() {
		t.Run(site.Name, func(t *testing.T) {
			t.Parallel()
			test(t, site)
		})
	}
}

// Sample runs a parallel subtest on the first model and on every real server. It suits a costly
// test of logic that no forge has a part in.
func Sample(t *testing.T, test func(*testing.T, forgetest.Site)) {
	for i, site := range All() {
		if i == 0 || site.InMemory == nil {
			t.Run(site.Name, func(t *testing.T) {
				t.Parallel()
				test(t, site)
			})
		}
	}
}

// EachModel runs a subtest on every site that can be had in memory.
func EachModel(t *testing.T, test func(*testing.T, forgetest.Site)) {
	for _, site := range All() {
		if site.InMemory != nil {
			t.Run(site.Name, func(t *testing.T) { test(t, site) })
		}
	}
}
