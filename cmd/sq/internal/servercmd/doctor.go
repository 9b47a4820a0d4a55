package servercmd

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [SERVICE...]",
		Short: "Check the config, the database, git access, the forge and the CI",
		Long: `Checks that the config will work, and says how to mend what will not. It exits
1 if a check fails. It pushes an empty branch under sq/ and deletes it again, and
changes nothing else.

With --build it also runs each queue's command on trunk, as a build would, and lists
what the sandbox denied. The command's output goes to standard error.

On a machine that has only some services' secrets, name those services.`,
		Args:      cobra.OnlyValidArgs,
		ValidArgs: services.Names(),
	}
	load := loaderWith(cmd, func(path string) (*config.Config, error) { return config.LoadFor(path, cmd.Flags().Args()) })
	asJSON := cmd.Flags().Bool("json", false, "print the findings as one JSON array")
	build := cmd.Flags().Bool("build", false, "also run each local build command on trunk")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := view.View{Screen: screen.New(cmd.OutOrStdout())}
		var findings []probe.Finding
		var buildLog io.Writer
		if *build {
			buildLog = cmd.ErrOrStderr()
		}
		err := services.Examine(cmd.Context(), load, buildLog, func(f probe.Finding) {
			if findings = append(findings, f); !*asJSON {
				printFinding(out, f)
			}
		})
		if err == nil && *asJSON {
			err = json.NewEncoder(out).Encode(findings)
		}
		if err = cmp.Or(err, out.Err()); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(f probe.Finding) bool { return f.Status == probe.StatusFail }) {
			return exit.Error{Code: exit.Failed}
		}
		return nil
	}
	return cmd
}

func printFinding(out view.View, f probe.Finding) {
	const indent = "      "
	name := f.Check
	if f.Queue != "" {
		name = f.Queue + ": " + name
	}
	out.Print(out.Word(string(f.Status)) + indent[len(f.Status):] + safetext.Line(name+": "+f.Detail))
	if f.Mend != "" {
		out.Print(out.Wrap(indent, "To mend: "+safetext.Line(f.Mend))...)
	}
}
