package stovepipe

import (
	"cmp"
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// checkConfig stores this process's config as the queue's current one if it may, and returns
// it. If another process's config is to stay, the error is [configcheck.HandBack].
func (d Deps) checkConfig(ctx context.Context, j job) (storage.Config, error) {
	started := configcheck.TakenUp(j.Partition, d.started, d.ChangedAt)
	runner, runnerErr := d.BuildRunner.For(buildrunner.Config{QueueName: j.Partition})
	analyzer, analyzerErr := d.analyzer(j)
	known, err := d.Storage.Stovepipe().Trunk(ctx, j.Partition)
	if err := cmp.Or(runnerErr, analyzerErr, err); err != nil {
		return storage.Config{}, err
	}
	own := configcheck.New(j.Partition, destination.LocatorOf(j.queue, d.SourceControl), runner, analyzer, started)
	if own.DefaultMoved(known.Config) {
		if err := own.FindDefault(ctx); err != nil {
			return storage.Config{}, err
		}
	}
	if own.InForce(known.Config) {
		return known.Config, nil
	}
	tip, sameHistory := known.Tip(), false
	if own.SameSettings(known.Config) && own.Destination.Contradicts(known.Config.Destination) {
		if sameHistory, err = d.trunkContains(ctx, j, tip); err != nil {
			return storage.Config{}, err
		}
	}
	var verdict configcheck.Verdict
	err = d.Storage.InTx(ctx, func(ctx context.Context) (err error) {
		s := &step{job: j, store: d.Storage.Stovepipe()}
		if s.Trunk, s.now, err = s.store.Lock(ctx, j.Partition); err != nil {
			return err
		}
		before := s.Config
		if verdict = own.Judge(&s.Config, s.now); verdict == configcheck.Replace {
			s.Config = own.Replacing(before, s.now)
			switch {
			case s.adoptsVerdicts(before):
				err = s.stopBuilds(ctx)
			case !sameHistory || s.Tip() != tip || !own.SameSettings(before):
				err = s.discardEvidence(ctx, before)
			}
		}
		if known = s.Trunk; err != nil || s.Config == before {
			return err
		}
		return s.store.SaveTrunk(ctx, j.Partition, s.Trunk)
	})
	if err == nil && verdict == configcheck.Wait {
		err = configcheck.HandBack()
	}
	return known.Config, err
}

// trunkContains reports whether the newly configured trunk contains the old trunk's tip, as
// it does if the repository has moved or the branch was renamed. The verdicts are then kept.
func (d Deps) trunkContains(ctx context.Context, j job, oldTip entity.SHA) (bool, error) {
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: j.Partition})
	if err != nil || oldTip == "" {
		return false, err
	}
	tip, err := source.Trunk(ctx)
	if err != nil {
		return false, err
	}
	return source.Contains(ctx, tip, oldTip)
}

// adoptsVerdicts reports whether the verdicts are those of version 1, which stored no config,
// and are to stand. Without them, a trunk that is red at the upgrade would have no green commit
// and no culprit. If the upgrade itself breaks the command, the control shows that. With
// no retries there is no control, and an innocent commit could be reverted.
func (s *step) adoptsVerdicts(before storage.Config) bool {
	settings := s.job.queue.Stovepipe
	return before == storage.Config{} && (settings.Retries != 0 || !settings.AutoRevert)
}

func (s *step) stopBuilds(ctx context.Context) error {
	for _, b := range s.Running {
		if err := s.endBuild(ctx, b.Number, entity.BuildStopped, buildrunner.Result{}); err != nil {
			return err
		}
	}
	s.Running = nil
	return nil
}

// discardEvidence stops the builds and forgets every verdict. As on a first start, only the
// tip is then built, so no commit is blamed for failing a check that came after it.
func (s *step) discardEvidence(ctx context.Context, before storage.Config) error {
	if err := s.stopBuilds(ctx); err != nil {
		return err
	}
	// Red stays, so that the hooks that heard of it hear of the recovery.
	s.State = search.State{LastBuild: s.LastBuild, Red: s.Red}
	if s.Config.Destination.Contradicts(before.Destination) {
		s.Trunk = storage.Trunk{State: search.State{LastBuild: s.LastBuild}, Config: s.Config}
	}
	return nil
}
