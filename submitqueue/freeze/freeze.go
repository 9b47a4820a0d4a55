// Package freeze says when a queue is frozen. A frozen queue accepts and builds
// requests, and lands only hotfixes.
//
// A freeze is made by hand, or by a [Rule] in the queue's [Schedule]. Nothing is stored when a
// scheduled freeze begins or ends: whoever needs to know asks with the present time.
// A restart or a new schedule therefore cannot make a queue miss one.
package freeze

import (
	"slices"
	"time"
)

// A Freeze is one period in which only hotfixes land. From is part of it, and Until is not.
type Freeze struct {
	// By is who made it. A Scheduled one has nobody.
	By        string    `json:"by,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Scheduled bool      `json:"scheduled,omitempty"`
	From      time.Time `json:"from"`
	// Until is zero for a freeze that lasts until somebody ends it.
	Until time.Time `json:"until,omitzero"`
}

// String describes the freeze, as in "frozen until Mon 7 Jan 2030 08:00 CET: weekend".
func (f Freeze) String() string {
	text := "frozen"
	if f.By != "" {
		text += " by " + f.By
	}
	if !f.Until.IsZero() {
		text += " until " + Format(f.Until)
	}
	if f.Reason != "" {
		text += ": " + f.Reason
	}
	return text
}

// Format writes the time at which a freeze begins or ends, in the zone that t has.
func Format(t time.Time) string { return t.Format("Mon 2 Jan 2006 15:04 MST") }

// State is what people have done about one queue's freezes. The zero value leaves them
// to the schedule.
type State struct {
	// Manual is the last freeze that was made by hand. It may have run out.
	Manual *Freeze `json:"manual,omitempty"`
	// Lifted has the scheduled freezes that somebody has ended early.
	Lifted []Freeze `json:"lifted,omitempty"`
}

// Unfreeze ends every freeze that is in force. Later scheduled ones begin as usual.
func (s *State) Unfreeze(schedule Schedule, now time.Time) {
	s.Manual, s.Lifted = nil, schedule.covering(now)
}

// longestChain is how far [State.At] follows freezes that touch or overlap. Rules can
// cover the whole week, and then there is no end to find.
const longestChain = 400 * 24 * time.Hour

// At returns the freeze that is in force, or nil. One made by hand is preferred. If another
// freeze takes over when it ends, Until is the end of the last, when requests land again.
func (s State) At(schedule Schedule, now time.Time) *Freeze {
	var found Freeze
	switch scheduled := s.scheduledAt(schedule, now); {
	case s.Manual != nil && (s.Manual.Until.IsZero() || now.Before(s.Manual.Until)):
		found = *s.Manual
	case len(scheduled) > 0:
		found = scheduled[0]
	default:
		return nil
	}
	for start := found.Until; !found.Until.IsZero(); {
		following := s.scheduledAt(schedule, found.Until)
		if len(following) == 0 {
			break
		}
		if found.Until = following[0].Until; found.Until.Sub(start) > longestChain {
			found.Until = time.Time{}
		}
	}
	return &found
}

func (s State) scheduledAt(schedule Schedule, t time.Time) []Freeze {
	return slices.DeleteFunc(schedule.covering(t), func(f Freeze) bool {
		return slices.ContainsFunc(s.Lifted, func(lifted Freeze) bool { return lifted.From.Equal(f.From) && lifted.Until.Equal(f.Until) })
	})
}
