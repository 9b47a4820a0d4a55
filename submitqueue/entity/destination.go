package entity

import (
	"cmp"
	"fmt"
)

// A Destination is where a request lands. A field is empty if it is not known, as in
// all that version 1 stored.
type Destination struct {
	// Repository is a host and a path, or a path on this machine. It has no scheme or
	// credentials, so that it is the same over HTTPS and SSH. It has a port only if that is
	// not the scheme's usual one, since another port may be another server.
	Repository string `json:"repository,omitempty"`
	Branch     string `json:"branch,omitempty"`
}

// Contradicts reports whether the two are known to differ.
func (d Destination) Contradicts(other Destination) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(d.Repository, other.Repository) || differ(d.Branch, other.Branch)
}

// Or fills in what d does not know from another destination, unless they contradict.
func (d Destination) Or(other Destination) Destination {
	if d.Contradicts(other) {
		return d
	}
	return Destination{Repository: cmp.Or(d.Repository, other.Repository), Branch: cmp.Or(d.Branch, other.Branch)}
}

func (d Destination) String() string {
	if d.Branch == "" {
		return "the default branch of " + d.Repository
	}
	return fmt.Sprintf("branch %q of %s", d.Branch, d.Repository)
}
