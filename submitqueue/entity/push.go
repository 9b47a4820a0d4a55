package entity

import "time"

// A LandingMethod is how a queue moves trunk.
type LandingMethod string

// The landing methods.
const (
	// ByPush pushes the commits that were built.
	ByPush LandingMethod = "push"
	// ByForge has the forge merge each pull request.
	ByForge LandingMethod = "forge"
)

// A Push is one attempt to move trunk, with the evidence that allows it.
type Push struct {
	// Number rises within a queue.
	Number int64 `json:"number"`
	// Base is the commit that trunk must be at.
	Base    SHA     `json:"base"`
	Batches []Batch `json:"steps"`
	// ByForge and KeepHeads are from the queue's settings when the push was proposed.
	ByForge   bool `json:"by_forge,omitempty"`
	KeepHeads bool `json:"keep_heads,omitempty"`
	// Mismatch says how the forge's merge differed from what was built, if it did. Base is then
	// the commit that the forge merged onto.
	Mismatch string `json:"mismatch,omitempty"`
	// Handed is set once runway has been told to push. Until then the push can
	// be called off.
	Handed bool `json:"handed,omitempty"`
	// Recalled is set if a freeze began after that. Runway then begins no further attempt.
	Recalled bool `json:"recalled,omitempty"`
	// HandedAt is when runway was last told.
	HandedAt time.Time `json:"handed_at,omitzero"`
	LandedAt time.Time `json:"landed_at,omitzero"`
	// Settings is the digest of the build settings in force when it landed. Version 1
	// recorded neither this nor Batch.Submitted.
	Settings Digest `json:"settings,omitempty"`
}

// A Batch is requests that were built together, and that land on the same evidence.
type Batch struct {
	Requests []int64 `json:"requests"`
	// Submitted has the [Submission.Digest] of each of Requests, once they have landed.
	Submitted []Digest `json:"submitted,omitempty"`
	// Reverts has those of Requests that are reverts which the queue made, and nobody reviewed.
	Reverts []int64 `json:"reverts,omitempty"`
	// Evidence lists the passing builds.
	Evidence []int64 `json:"evidence"`
	// Proofs has what an audit needs of those builds once they have been pruned.
	Proofs []Proof `json:"proofs,omitempty"`
	// Tree is what trunk must hold after the batch. It is empty when the evidence
	// is for some targets and not for the whole repository.
	Tree SHA `json:"tree,omitempty"`
	// Commit is trunk after the batch, once it has landed.
	Commit SHA `json:"commit,omitempty"`
}

// A Proof is what a build showed.
type Proof struct {
	Status    BuildStatus  `json:"status"`
	Tree      SHA          `json:"tree"`
	Requests  []int64      `json:"requests"`
	Submitted []Digest     `json:"submitted,omitempty"`
	Settings  Digest       `json:"settings,omitempty"`
	Checks    PassedChecks `json:"checks,omitempty"`
}

// Proof returns what the build showed.
func (b Build) Proof() Proof {
	return Proof{Status: b.Status, Tree: b.Tree, Requests: b.Requests, Submitted: b.Submitted, Settings: b.Settings, Checks: b.Checks}
}

// Requests returns the numbers of the push's requests, in order.
func (p Push) Requests() []int64 {
	var numbers []int64
	for _, batch := range p.Batches {
		numbers = append(numbers, batch.Requests...)
	}
	return numbers
}
