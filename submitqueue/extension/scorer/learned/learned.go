// Package learned is the scorer that corrects the heuristic by how the queue's own
// requests ended, and takes durations from its passing builds.
//
// It holds no state. Each forecast is derived afresh from the database, so it is
// the same on every replica and after a restart.
package learned

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Only this many of the latest requests and builds are read. That bounds the cost of a
// forecast, and lets it follow a queue whose habits change.
const (
	requestWindow = 400
	buildWindow   = 100
)

// A Scorer learns from one queue.
type Scorer struct {
	history storage.OrchestratorReader
	queue   string
}

// New returns a scorer for the named queue.
func New(history storage.OrchestratorReader, queue string) Scorer {
	return Scorer{history: history, queue: queue}
}

// Score implements [scorer.Scorer]. With no history it returns the heuristic's score.
func (s Scorer) Score(ctx context.Context, r scorer.Request) (scorer.Forecast, error) {
	l, err := s.Learn(ctx)
	if err != nil {
		return scorer.Forecast{}, err
	}
	return l.Score(ctx, r)
}

// Learn implements [scorer.Learner].
func (s Scorer) Learn(ctx context.Context) (scorer.Scorer, error) {
	ended, err := s.history.LatestEnded(ctx, s.queue, requestWindow)
	if err != nil {
		return nil, err
	}
	builds, err := s.history.LatestBuilds(ctx, s.queue, buildWindow)
	if err != nil {
		return nil, err
	}
	return snapshot{calibration: fit(ended), builds: builds}, nil
}

// A snapshot is a scorer that uses the history as Learn read it.
type snapshot struct {
	calibration
	builds []entity.Build
}

func (s snapshot) Score(ctx context.Context, r scorer.Request) (scorer.Forecast, error) {
	guess, err := heuristic.New().Score(ctx, r)
	if err != nil {
		return scorer.Forecast{}, err
	}
	return scorer.Forecast{Good: s.correct(guess.Prior), Duration: estimate(s.builds, r.Targets), Prior: guess.Prior}, nil
}
