// Package githubsetup makes a GitHub App for a queue through GitHub's manifest flow, waits
// for it to be installed, and puts it in the config.
//
// GitHub gives out an App's key only once. So each step is recorded beside the config before
// the next begins, and a run that was interrupted is finished by running it again.
package githubsetup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Options say what to set up.
type Options struct {
	// Config is the path of a file that exists.
	Config string
	// Queue picks the repository, if the queues are on several.
	Queue string
	// Account is the kind of the repository's owner. If it is empty, GitHub is asked.
	Account AccountKind
	// Webhook is the address at which GitHub can reach the server. It is empty if the queue only polls.
	Webhook string
	// Open opens a page in a browser. It is nil if there is none on this machine.
	Open func(address string) error

	In  io.Reader
	Out io.Writer
}

// An AccountKind says on which of GitHub's pages an App is made.
type AccountKind string

// The kinds.
const (
	User         AccountKind = "user"
	Organization AccountKind = "organization"
)

// A setup is one run.
type setup struct {
	Options
	target   target
	progress *progress
}

// Run does all the steps that are still to do.
func Run(ctx context.Context, o Options) (err error) {
	s := &setup{Options: o}
	if s.target, err = readTarget(o.Config, o.Queue); err != nil {
		return err
	}
	if s.progress, err = loadProgress(o.Config, s.target); err != nil {
		return err
	}
	if s.progress.App == nil {
		if err := s.makeApp(ctx); err != nil {
			return err
		}
	}
	app := s.progress.App
	if err := s.saveSecrets(ctx); err != nil {
		return err
	}
	installation, err := s.awaitInstallation(ctx)
	if err != nil {
		return err
	}
	if err := editConfig(o.Config, s.target, credentials{app.ID, installation, app.keyFile(), app.WebhookSecret != ""}); err != nil {
		return err
	}
	s.say("Wrote the App into %s.", o.Config)
	if err := s.makeLabels(ctx, installation); err != nil {
		return fmt.Errorf("cannot make the label: %w", err)
	}
	s.advise()
	return s.progress.remove()
}

func (s *setup) say(format string, args ...any) { fmt.Fprintf(s.Out, format+"\n", args...) }

// beside returns the path of a file in the config's directory.
func (s *setup) beside(name string) string { return filepath.Join(filepath.Dir(s.Config), name) }

func (s *setup) saveSecrets(ctx context.Context) error {
	app := s.progress.App
	if err := writeSecret(ctx, s.beside(app.keyFile()), []byte(app.Key)); err != nil {
		return err
	}
	s.say("The App %s is made. Its key is in %s, which only you can read.", app.Slug, s.beside(app.keyFile()))
	if app.WebhookSecret == "" {
		return nil
	}
	return writeSecret(ctx, s.beside(app.secretFile()), []byte(app.WebhookSecret+"\n"))
}

func (s *setup) account(installation int64) (*github.Account, error) {
	app := s.progress.App
	return github.NewAccount(github.Config{URL: s.target.site, App: &github.App{ID: app.ID, Installation: installation, Key: []byte(app.Key)}})
}

// awaitInstallation asks GitHub, and does not wait for the browser to come back. That works
// from any machine, and also if an owner of the organization must approve first.
func (s *setup) awaitInstallation(ctx context.Context) (int64, error) {
	account, err := s.account(0)
	if err != nil {
		return 0, err
	}
	s.say("Install it on %s, if you have not yet:\n  %s", s.target.repository(), s.progress.App.installPage())
	var told bool
	for {
		switch installation, err := account.Installation(ctx, s.target.owner, s.target.name); {
		case installation != 0, err != nil && (ctx.Err() != nil || !errs.IsOutage(err)):
			return installation, err
		case err != nil && !told:
			told = true
			s.say("Still waiting, after this answer: %q\nIf the App has been deleted, delete %s and start again.", err, s.progress.path)
		}
		if err := lifecycle.Sleep(ctx, 2*time.Second); err != nil {
			return 0, err
		}
	}
}

func (s *setup) makeLabels(ctx context.Context, installation int64) error {
	account, err := s.account(installation)
	if err != nil {
		return err
	}
	api := account.Client(s.target.owner, s.target.name)
	for _, name := range s.target.labels() {
		_, _, err := api.Issues.CreateLabel(ctx, api.Owner, api.Repo, gh.CreateIssueLabelRequest{
			Name: name, Color: new("1f883d"), Description: new("Asks the merge queue to land this"),
		})
		refusal, refused := errors.AsType[*gh.ErrorResponse](err)
		exists := refused && slices.ContainsFunc(refusal.Errors, func(e gh.Error) bool { return e.Code == "already_exists" })
		if err != nil && !exists {
			return err
		}
		s.say("A pull request lands when it is given the label %q.", name)
	}
	return nil
}

func (s *setup) advise() {
	app := s.progress.App
	if !s.target.pushesAsApp() {
		s.say("Git will not push as the App until the queue's repo is %s.", s.target.cloneURL())
	}
	if app.WebhookSecret != "" {
		s.say("Set %s to the content of %s, for sq doctor and sq serve.", secretVariable, s.beside(app.secretFile()))
	}
	s.say("Next: run sq doctor, which says whether the repository's rules let the App land, and then sq serve.")
}
