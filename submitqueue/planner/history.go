package planner

import (
	"cmp"
	"time"
)

// History is what a queue has learned of its builds and its changes. Its counts fade, so
// that it follows a queue whose habits change.
type History struct {
	// Passes and Flakes count the recent builds that passed, and those that
	// failed though every change in them proved good.
	Passes float64 `json:"passes,omitempty"`
	Flakes float64 `json:"flakes,omitempty"`
	// BuildTime is a moving average of how long a passing build takes.
	BuildTime time.Duration `json:"build_time,omitempty"`
	Endings   Endings       `json:"endings,omitzero"`
}

// Endings holds sums over the recent changes that landed or were rejected for failed builds.
// A change's forecast is the chance that it is bad, according to its score.
type Endings struct {
	// All counts those changes, and Bad the rejected ones.
	All float64 `json:"all"`
	Bad float64 `json:"bad"`
	// Forecasts and Squares sum the forecasts of all of them and their squares, and BadForecasts
	// the forecasts of the rejected ones.
	Forecasts    float64 `json:"forecasts"`
	Squares      float64 `json:"squares"`
	BadForecasts float64 `json:"bad_forecasts"`
}

const (
	// A new queue starts as if it had seen priorFlakes in priorBuilds.
	priorFlakes, priorBuilds = 0.5, 12.0
	// It also starts as if priorChanges had ended just as their forecasts said. Those have the
	// mean defaultForecast, which is also the forecast of a change with no score, and a sum of
	// squared deviations of priorSpread.
	priorChanges, defaultForecast, priorSpread = 50.0, 0.1, 0.6
	// window is about how many builds, or changes, the History looks back on.
	window = 1000.0
	// leastBadRate keeps a long run of good changes from making every failure look like a flake.
	leastBadRate = 0.02
	// assumedBuildTime serves until a build has passed.
	assumedBuildTime = 10 * time.Minute
)

// FlakeRate is the chance that a build of good changes fails.
func (h History) FlakeRate() float64 { return h.chanceOfFlakes(1) }

// chanceOfFlakes is the chance that n builds of good changes all fail. It is more than the
// flake rate to the power of n while few builds have been seen, because the rate is then
// uncertain: these are the moments of a beta distribution.
func (h History) chanceOfFlakes(n int) float64 {
	chance := 1.0
	for i := range n {
		chance *= (h.Flakes + priorFlakes + float64(i)) / (h.Flakes + h.Passes + priorBuilds + float64(i))
	}
	return chance
}

// BadRate is the share of changes that are bad.
func (h History) BadRate() float64 {
	return max((h.Endings.Bad+priorChanges*defaultForecast)/(h.Endings.All+priorChanges), leastBadRate)
}

// Risk returns the chance that a change with this [Change.Score] is bad. It corrects the score
// by a linear regression on how earlier changes ended. So scores that have been too gloomy are
// raised, and scores that have predicted nothing all give the queue's own rate of bad changes.
func (h History) Risk(score float64) float64 {
	e := h.Endings
	if e.All == 0 {
		return forecast(score)
	}
	mean := e.Forecasts / e.All
	slope := min(max((e.BadForecasts-mean*e.Bad+priorSpread)/(e.Squares-mean*e.Forecasts+priorSpread), 0), 1)
	bad := (e.Bad + priorChanges*mean) / (e.All + priorChanges)
	return min(max(bad+slope*(forecast(score)-mean)*min(bad/max(mean, leastBadRate), 1), 0), 1)
}

func forecast(score float64) float64 {
	if score <= 0 {
		return defaultForecast
	}
	return max(1-score, 0)
}

// TypicalBuild is how long a build takes if nothing more is known.
func (h History) TypicalBuild() time.Duration { return cmp.Or(h.BuildTime, assumedBuildTime) }

func (h *History) addPass() {
	h.Flakes *= 1 - 1/window
	h.Passes = h.Passes*(1-1/window) + 1
}

func (h *History) addEnding(c *Change, bad bool) {
	e, x := &h.Endings, forecast(c.Score)
	for _, sum := range []*float64{&e.All, &e.Bad, &e.Forecasts, &e.Squares, &e.BadForecasts} {
		*sum *= 1 - 1/window
	}
	e.All, e.Forecasts, e.Squares = e.All+1, e.Forecasts+x, e.Squares+x*x
	if bad {
		e.Bad, e.BadForecasts = e.Bad+1, e.BadForecasts+x
	}
}
