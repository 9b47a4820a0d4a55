package host

import (
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/command"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/fileoverlap"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/extension/noop"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// analyzer returns the analyzer that q asks for.
func (d describer) analyzer(q config.Queue, repo *gitrepo.Repo) conflict.Analyzer {
	switch a := q.Analyzer; {
	case a.Go != nil:
		return golang.New(repo)
	case a.FileOverlap != nil:
		return fileoverlap.New()
	case a.Noop != nil:
		return noop.NewAnalyzer()
	case a.Declared != nil:
		return a.Declared
	case a.Tango != nil:
		return a.Tango.Analyzer
	case a.Command != nil:
		return command.New(command.Config{
			Command: *a.Command, Queue: q.Name, Dir: d.DataDir.Builds(), Timeout: q.AnalyzerTimeout,
			Inherit: d.Config.BuildEnv(q.Build), Env: q.Build.Variables(),
		})
	default:
		return all.New()
	}
}
