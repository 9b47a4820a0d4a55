package learned

import (
	"math"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	// pivot is the prior of a typical request. The slope does not change it.
	pivot = 0.9
	// The penalties pull the shift and the slope towards zero (L2 regularization), so that
	// a few requests cannot move a forecast far.
	shiftPenalty, slopePenalty = 1.0, 2.0
	// A forecast is never certain, because no later result could then correct it.
	leastGood, mostGood = 0.05, 0.995
)

// A calibration is a linear correction to the log odds of the heuristic's score, the prior.
// The shift says how much better this queue's requests do than the prior. The slope says
// how much more the differences between priors matter in this queue.
type calibration struct{ shift, slope float64 }

func (c calibration) correct(prior float64) float64 {
	return min(max(c.chance(logit(prior)), leastGood), mostGood)
}

func (c calibration) chance(logOdds float64) float64 {
	return 1 / (1 + math.Exp(-logOdds-c.shift-c.slope*(logOdds-logit(pivot))))
}

func logit(p float64) float64 { return math.Log(p / (1 - p)) }

// fit is a logistic regression by Newton's method. A cancel, a conflict or an
// error says nothing of whether a request would have passed, and is left out.
func fit(ended []storage.Request) calibration {
	type sample struct{ logOdds, good float64 }
	var samples []sample
	for _, r := range ended {
		switch {
		case r.Prior <= 0 || r.Prior >= 1:
		case r.Status == entity.Landed:
			samples = append(samples, sample{logit(r.Prior), 1})
		case r.Broken:
			samples = append(samples, sample{logit(r.Prior), 0})
		}
	}
	var c calibration
	for range 50 {
		// The gradient, and the curvature's three distinct entries.
		gs, gt := -shiftPenalty*c.shift, -slopePenalty*c.slope
		ss, st, tt := shiftPenalty, 0.0, slopePenalty
		for _, o := range samples {
			p, x := c.chance(o.logOdds), o.logOdds-logit(pivot)
			miss, w := o.good-p, p*(1-p)
			gs, gt = gs+miss, gt+miss*x
			ss, st, tt = ss+w, st+w*x, tt+w*x*x
		}
		det := ss*tt - st*st
		ds, dt := (tt*gs-st*gt)/det, (ss*gt-st*gs)/det
		// A full step overshoots when the prior is sure and wrong.
		length := math.Hypot(ds, dt)
		damping := 1 + length
		c.shift, c.slope = c.shift+ds/damping, c.slope+dt/damping
		if length < 1e-6 {
			break
		}
	}
	return c
}
