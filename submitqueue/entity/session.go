package entity

import "time"

// A Person is somebody whom a sign-in provider has vouched for.
type Person struct {
	// Provider is the address of that provider, and Subject its lasting id for the person.
	Provider string `json:"provider"`
	Subject  string `json:"subject"`
	// User is a verified email address, or a GitHub login.
	User string `json:"user"`
	// Groups are as they stood at sign-in.
	Groups []string `json:"groups,omitempty"`
}

// A Session keeps a person signed in, in one browser or in one sq command.
type Session struct {
	// Digest is the SHA-256 of the session's secret, in hexadecimal. The secret is never stored.
	Digest string `json:"digest"`
	// ID names the session in lists.
	ID     string `json:"id"`
	Person Person `json:"person"`
	// Client is "browser" or "command".
	Client    string    `json:"client"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}
