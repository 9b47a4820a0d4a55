package promises

import "slices"

// checkControls: a request is rejected for failed builds only if one of them ended, then a
// build without the request ran and passed, and then the last of them began.
func (t *trial) checkControls() {
	if t.config.NoBuildRecords || t.config.NoControls {
		return
	}
	for _, r := range t.requests {
		if last := r.explanation.Build.GetNumber(); t.rejectedForFailure(r) && !t.controlled(r.Id, last) {
			t.object(Fair, "%s was rejected for build %d without a control", r.Id, last)
		}
	}
}

func (t *trial) controlled(id string, last int64) bool {
	holds := func(b build) bool { return slices.Contains(t.requestsOf[b.number], id) }
	// The records are in the order in which the builds ended.
	first := slices.IndexFunc(t.builds, func(b build) bool { return b.exit != 0 && holds(b) })
	for i, control := range t.builds {
		if first >= 0 && control.exit == 0 && !holds(control) && control.began > first &&
			slices.ContainsFunc(t.builds, func(b build) bool { return b.number == last && b.began > i }) {
			return true
		}
	}
	return false
}
