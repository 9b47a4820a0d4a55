// Package landing tests how pull requests land, in both ways and on every forge.
//
// The queue runs in this process, on real git, against each site of package sites.
package landing
