package servercmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

const template = `# Start the queue with sq serve, and hand it a branch with sq land.

queues:
  - name: %s
    repo: %s
    %s
    strategy: rebase  # or squash, or merge
%s    build:
      # Runs in a clean checkout of each candidate. Exit 0 passes.
      command: %s
      parallel: 4
      timeout: 1h
      # The command runs in a sandbox, and gets few of the server's variables.
      # sq doctor --build shows whether it needs more than that.
      # sandbox: {read: [/srv/sdk], write: [/var/cache/build]}
`

// A draft is what differs from one new config to the next.
type draft struct {
	repo, branch, command string
	// refusesPushes is set if git would keep the queue off a branch that is checked out.
	refusesPushes bool
	// hadCredentials is set if a user or a token was taken out of the remote's URL.
	hadCredentials bool
	// files are those at the top of the repository at hand, if repo is its remote.
	files []string
	// forge is nil if the queue lands only branches.
	forge *forgeKind
}

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a config for the repository at hand",
		Long: `Writes sq.yaml with one queue, which lands on the default branch of this
repository's remote. It never replaces a file.`,
		Args: cobra.NoArgs,
	}
	var d draft
	path := configFlag(cmd)
	d.addFlags(cmd)
	addForgeFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := os.Lstat(*path); err == nil {
			return fmt.Errorf("%s already exists; edit it, or name another file with --config", *path)
		}
		if err := d.complete(cmd.Context()); err != nil {
			return err
		}
		d.forge = chooseForge(cmd, d)
		if err := d.write(*path); err != nil {
			return err
		}
		d.report(cmd.OutOrStdout(), *path)
		next := "sq serve"
		if d.hadCredentials {
			fmt.Fprintln(cmd.OutOrStdout(), "The credentials in the remote's URL were left out, since the file may be committed.")
			if d.forge != nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Git will use those of the %s block in their place.\n", d.forge.key)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "To supply them, %s.\n", services.HowToAuthenticate(d.repo))
				next = "supply them, check them with sq doctor, and run sq serve."
			}
		}
		if d.forge != nil {
			next = d.forge.next
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Next:", next)
		return nil
	}
	return cmd
}

func (d *draft) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.repo, "repo", "", "the git `URL` or path to land on (default: this repository's remote)")
	cmd.Flags().StringVar(&d.branch, "branch", "", "the `branch` to land on (default: the remote's HEAD)")
	cmd.Flags().StringVar(&d.command, "command", "", "the shell `command` that tests a commit (default: a guess from the files)")
}

// report says what was written, and what will keep it from working.
func (d draft) report(out io.Writer, path string) {
	fmt.Fprintf(out, "Wrote %s: changes that pass `%s` land on %s of %s.\n",
		path, d.command, cmp.Or(d.branch, "the default branch"), d.repo)
	if d.refusesPushes {
		fmt.Fprintln(out, "That is a work tree. For changes to land while the branch is checked out, run there:\n"+
			"  git config receive.denyCurrentBranch updateInstead")
	}
	if err := sandbox.Available(); err != nil {
		fmt.Fprintf(out, "Builds cannot be confined on this machine: %v.\n"+
			"sq serve will not start until build has an image to run in, or sandbox: off, which gives submitted code all of your rights.\n", err)
	}
}

func (d draft) write(path string) error {
	name, branch := "main", "# branch: main  # the default is the remote's HEAD"
	if d.branch != "" {
		branch = "branch: " + value(d.branch)
		if entity.CheckQueueName(d.branch) == nil {
			name = d.branch
		}
	}
	var block string
	if d.forge != nil {
		block = d.forge.block()
	}
	fill := func(block string) []byte {
		return fmt.Appendf(nil, template, value(name), value(d.repo), branch, block, scalar(d.command))
	}
	if _, err := config.Parse(fill(strings.ReplaceAll(block, "${", "$${")), filepath.Dir(path)); err != nil {
		return fmt.Errorf("that would not make a valid config: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no directory %s", filepath.Dir(path))
	} else if err != nil {
		return err
	}
	_, err = file.Write(fill(block))
	return errors.Join(err, file.Close())
}

// value is scalar for a key whose ${NAME} would be expanded.
func value(s string) string { return scalar(strings.ReplaceAll(s, "${", "$${")) }

// scalar spells s as YAML on one line.
func scalar(s string) string {
	node := yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if strings.Contains(s, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	text, _ := yaml.Marshal(&node) // what cannot be spelt comes out empty, and is refused
	return strings.TrimSuffix(string(text), "\n")
}

// withoutCredentials keeps a token in a remote's URL out of a file that may
// well be committed.
func withoutCredentials(repo string) (_ string, removed bool) {
	u, err := url.Parse(repo)
	if err != nil || u.User == nil || !strings.HasPrefix(u.Scheme, "http") {
		return repo, false
	}
	u.User = nil
	return u.String(), true
}
