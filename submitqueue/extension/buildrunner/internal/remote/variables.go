package remote

import (
	"maps"
	"strconv"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/internal/shell"
)

// Variables returns env together with the variables that tell a build what it is of.
func Variables(spec buildrunner.Spec, env map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	maps.Copy(all, map[string]string{
		"SQ_QUEUE":    spec.ID.Queue,
		"SQ_BUILD_ID": strconv.FormatInt(spec.ID.Number, 10),
		"SQ_COMMIT":   string(spec.Commit),
		"SQ_BASE":     string(spec.Base),
		"SQ_TARGETS":  Targets(spec),
	})
	return all
}

// Mask returns a function that hides the secrets which the queue hands to a build. A CI masks only its logs.
func Mask(env map[string]string, secrets []string) func(string) string {
	settings := shell.Settings{Secrets: secrets}
	for name, value := range env {
		settings.Env = append(settings.Env, name+"="+value)
	}
	return settings.MaskText
}
