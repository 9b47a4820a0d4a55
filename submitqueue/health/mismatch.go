package health

import (
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Mismatch is a merge by a forge that differed from what was built.
type Mismatch struct {
	Request entity.RequestID
	Detail  string
	// Unbuilt is set while the queue lands nothing, because trunk has yet to be built.
	Unbuilt bool
}

func (f fleet) forgeMerges() finding {
	var found []finding
	for _, m := range f.mismatches {
		verdict, now := watch, "trunk has been built since"
		if m.Unbuilt {
			verdict, now = bad, "nothing lands until trunk has been built"
		}
		found = append(found, finding{verdict: verdict, reason: fmt.Sprintf(
			"%s landed untested: %s; %s; run sq audit, and have the forge keep others from moving trunk", m.Request, m.Detail, now)})
	}
	return worst(found, "none has differed from what was built")
}
