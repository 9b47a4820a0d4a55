package host

import (
	"os"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/command"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/fileoverlap"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/paths"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango"
	"github.com/submitqueue/submitqueue/submitqueue/extension/noop"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// analyzer returns the analyzer that q asks for.
func (d describer) analyzer(q config.Queue, repo *gitrepo.Repo) (conflict.Analyzer, error) {
	switch a := q.Analyzer; {
	case a.Go != nil:
		return golang.New(repo), nil
	case a.FileOverlap != nil:
		return fileoverlap.New(), nil
	case a.Noop != nil:
		return noop.NewAnalyzer(), nil
	case a.Paths != nil:
		return paths.New(a.PathTargets())
	case a.Tango != nil:
		return tango.New(a.Tango.Config(q.AnalyzerTimeout)), nil
	case a.Command != nil:
		b := q.AnalyzerSettings()
		return command.New(command.Config{
			Command: *a.Command, Queue: q.Name, Dir: d.dir.Builds(), Timeout: q.AnalyzerTimeout,
			Inherit: os.Environ(), Env: b.Variables(), Secrets: d.config.SecretsOf(b), Sandbox: SandboxOf(d.sandbox, b),
		}), nil
	default:
		return all.New(), nil
	}
}
