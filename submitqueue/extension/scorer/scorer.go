// Package scorer is the seam that guesses how a request will fare. A wrong guess
// costs time and builds, and never a wrong landing.
package scorer

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Scorer forecasts a request's build.
type Scorer interface {
	// Score returns a forecast. After an error the planner's defaults apply.
	Score(ctx context.Context, r Request) (Forecast, error)
}

// A Learner is a [Scorer] that reads history, and can read it once for many requests.
type Learner interface {
	// Learn returns a scorer that goes by the history as it is now.
	Learn(ctx context.Context) (Scorer, error)
}

// A Request is what a scorer is shown.
type Request struct {
	sourcecontrol.Diff
	// Targets is what the request affects. It is never empty.
	Targets planner.Targets
}

// A Forecast is a scorer's guess. A field left zero is unknown.
type Forecast struct {
	// Good is the chance that the request is not broken.
	Good     float64
	Duration time.Duration
	// Prior is what Good was before the queue's history corrected it. It is stored
	// with the request, so that the history can compare it with how the request ended.
	Prior float64
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Scorer].
type Factory = extension.Factory[Scorer]
