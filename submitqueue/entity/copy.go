package entity

// A Copy is an entry in a queue's ledger. It says which first-parent commit of trunk
// contains the changes of a submitted commit. That is its rebased copy, the squash or merge
// commit that includes it, or the commit itself after a fast-forward.
type Copy struct {
	Source, Landed SHA
	// Request is the number of the request that it was submitted in. It is 0 if a restore has
	// lost that, and Source is then a digest of the author line that the source had.
	Request int64
	// Ref is the ref of the change that it was submitted in.
	Ref string
	// Added is set if the request added Landed to trunk. If Source changed nothing,
	// Landed is a commit that was there already.
	//
	// Format version 1 recorded neither Ref nor Added.
	Added bool
	// Move is set if Source is a pull request's head, and the queue has set out to move its
	// branch to Landed.
	Move *HeadMove
}

// A HeadMove says how a pull request's reviews stood before the queue moved its head. A forge
// takes that for a push like any other, and may dismiss the approvals.
type HeadMove struct {
	// Approvers are the users who had approved the head.
	Approvers []string `json:"approvers,omitempty"`
	// Reviewed and Mergeable were the forge's verdicts, under the rules that Rules is a digest of.
	Reviewed  bool   `json:"reviewed,omitempty"`
	Mergeable bool   `json:"mergeable,omitempty"`
	Rules     Digest `json:"rules,omitempty"`
}
