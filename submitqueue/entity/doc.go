// Package entity holds the types that every service shares: changes, requests,
// builds and landings, and the limits on them.
package entity
