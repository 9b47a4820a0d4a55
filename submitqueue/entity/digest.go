package entity

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// A Digest is a hash that shows whether two things are equal, without holding either.
type Digest string

// DigestOf hashes a list of strings.
func DigestOf(parts ...string) Digest {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return Digest(hex.EncodeToString(sum[:16]))
}

// Digest covers what the submitter asked to land: the commits, the strategy and the
// message. A retry has the same digest as the request that it repeats.
func (s Submission) Digest() Digest {
	parts := []string{string(s.Strategy), s.Message}
	for _, c := range s.Changes {
		parts = append(parts, c.Name, string(c.Head))
		if c.Message != "" {
			parts = append(parts, c.Message)
		}
	}
	return DigestOf(parts...)
}
