package orchestrator

import (
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/learned"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

func scorers(h host.Host) scorer.Factory {
	return host.Profiles(h, func(q config.Queue, _ *gitrepo.Repo) scorer.Scorer {
		switch s := q.Scorer; {
		case s.Constant != nil:
			return constant.New(*s.Constant)
		case s.Heuristic != nil:
			return heuristic.New()
		default:
			return learned.New(h.Storage.Orchestrator(), q.Name)
		}
	})
}
