package stovepipe

import (
	"cmp"
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// checkConfig returns the config in force, which is this process's own, after putting
// it in force if it may. Otherwise it gives [configcheck.ErrWait].
func (d Deps) checkConfig(ctx context.Context, j job) (storage.Config, error) {
	runner, runnerErr := d.BuildRunner.For(buildrunner.Config{QueueName: j.Partition})
	analyzer, analyzerErr := d.analyzer(j)
	known, err := d.Storage.Stovepipe().Trunk(ctx, j.Partition)
	if err := cmp.Or(runnerErr, analyzerErr, err); err != nil {
		return storage.Config{}, err
	}
	own := configcheck.New(j.Partition, runner, analyzer, d.started)
	if own.InForce(known.Config) {
		return known.Config, nil
	}
	var verdict configcheck.Verdict
	err = d.Storage.InTx(ctx, func(ctx context.Context) (err error) {
		s := &step{job: j, store: d.Storage.Stovepipe()}
		if s.Trunk, s.now, err = s.store.Lock(ctx, j.Partition); err != nil {
			return err
		}
		before := s.Config
		if verdict = own.Judge(&s.Config, s.now); verdict == configcheck.Replace {
			s.Config = own.Config
			s.Config.Since = s.now
			err = s.startAfresh(ctx)
		}
		if known = s.Trunk; err != nil || s.Config == before {
			return err
		}
		return s.store.SaveTrunk(ctx, j.Partition, s.Trunk)
	})
	if err == nil && verdict == configcheck.Wait {
		err = configcheck.ErrWait
	}
	return known.Config, err
}

// startAfresh stops the builds and forgets every verdict. As on a first start, only the
// tip is then built, so no commit is blamed for failing a check that came after it.
func (s *step) startAfresh(ctx context.Context) error {
	for _, b := range s.Running {
		if err := s.endBuild(ctx, b.Number, entity.BuildStopped, ""); err != nil {
			return err
		}
	}
	// Red stays, so that the hooks that heard of it hear of the recovery.
	s.State = search.State{LastBuild: s.LastBuild, Red: s.Red}
	return nil
}
