package servercmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/browser"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/githubsetup"
	"github.com/submitqueue/submitqueue/services/config"
)

func setupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "setup", Short: "Make and install a GitHub App for the queue", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("say what to set up, as in: sq setup github") },
	}
	cmd.AddCommand(setupGitHubCommand())
	return cmd
}

func setupGitHubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "github",
		Short: "Make and install a GitHub App, and write its key and the config",
		Long: `Has you make a GitHub App in your browser and install it on the queue's repository.
It then saves the App's key beside the config, makes the label, and puts the App in
the config in place of a token. If there is no config, it writes one as sq init does.

If it is interrupted, run it again: it goes on where it stopped.`,
		Args: cobra.NoArgs,
	}
	var o githubsetup.Options
	d := draft{forge: gitHub}
	path := configFlag(cmd)
	d.addFlags(cmd)
	cmd.Flags().StringVar(&o.Queue, "queue", "", "the `name` of a queue, if the config's queues are on several repositories")
	cmd.Flags().StringVar((*string)(&o.Account), "account", "", "the `kind` of the repository's owner: user or organization (default: ask GitHub)")
	cmd.Flags().StringVar(&o.Webhook, "webhook", "", "the `URL` at which GitHub can reach the server (default: the queue polls)")
	noBrowser := cmd.Flags().Bool("no-browser", false, "open no browser, and say how to use one on another machine")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.Account != "" && o.Account != githubsetup.User && o.Account != githubsetup.Organization {
			return errors.New("--account must be user or organization")
		}
		if err := githubsetup.CheckWebhook(o.Webhook); err != nil {
			return err
		}
		if err := d.writeIfAbsent(cmd, *path); err != nil {
			return err
		}
		if o.Config, o.In, o.Out = *path, cmd.InOrStdin(), cmd.OutOrStdout(); !*noBrowser {
			o.Open = browser.Open
		}
		err := githubsetup.Run(cmd.Context(), o)
		if err != nil && cmd.Context().Err() != nil {
			return exit.Errorf(exit.Interrupted, "nothing is lost; run sq setup github again to go on")
		}
		return err
	}
	return cmd
}

// writeIfAbsent writes a config whose repo is an HTTP URL, since only then does git push as the App.
func (d draft) writeIfAbsent(cmd *cobra.Command, path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		if slices.ContainsFunc([]string{"repo", "branch", "command"}, cmd.Flags().Changed) {
			return fmt.Errorf("%s exists, and --repo, --branch and --command are only for a new file; leave them out", path)
		}
		return err
	}
	if err := d.complete(cmd.Context()); err != nil {
		return err
	}
	site, repository := config.GitHubLocation(d.repo)
	if site == "" {
		return fmt.Errorf("%s is not on a GitHub; name the repository, as in: --repo https://github.com/acme/app.git", d.repo)
	}
	d.repo = site + "/" + repository + ".git"
	if err := d.write(path); err != nil {
		return err
	}
	d.report(cmd.OutOrStdout(), path)
	return nil
}
