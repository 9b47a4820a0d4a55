package githubsetup

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// progress is what a run has achieved. It holds the App's key, and is removed at the end.
type progress struct {
	// Repository is the address of the one that the App is for.
	Repository string `json:"repository"`
	// State ties GitHub's answer to this set-up, and Port is where the answer comes.
	State string `json:"state"`
	Port  int    `json:"port"`
	// Webhook is what the manifest asked for.
	Webhook string `json:"webhook,omitempty"`
	// App is nil until GitHub has handed it over.
	App *app `json:"app,omitempty"`

	path string
}

type app struct {
	ID            int64  `json:"id"`
	Slug          string `json:"slug"`
	Page          string `json:"page"`
	Key           string `json:"key"`
	WebhookSecret string `json:"webhook_secret,omitempty"`
}

// The files have the App's id in their names, so that they replace no other App's.
func (a *app) keyFile() string    { return fmt.Sprintf("github-app-%d.pem", a.ID) }
func (a *app) secretFile() string { return fmt.Sprintf("github-app-%d.secret", a.ID) }

func (a *app) installPage() string { return a.Page + "/installations/new" }

// loadProgress returns that of an interrupted run, or else a new one.
func loadProgress(config string, t target) (*progress, error) {
	fresh := progress{Repository: t.site + "/" + t.repository(), State: rand.Text(), path: filepath.Join(filepath.Dir(config), "github-app-setup.json")}
	text, err := os.ReadFile(fresh.path)
	if errors.Is(err, fs.ErrNotExist) {
		return &fresh, nil
	} else if err != nil {
		return nil, err
	}
	earlier := progress{path: fresh.path}
	switch err := json.Unmarshal(text, &earlier); {
	case err != nil || earlier.State == "":
		return nil, fmt.Errorf("%s is damaged; delete it to start again", fresh.path)
	case strings.EqualFold(earlier.Repository, fresh.Repository):
		return &earlier, nil
	case earlier.App != nil:
		return nil, fmt.Errorf("the App for %s is not yet set up; finish that first, or delete %s and that App", earlier.Repository, fresh.path)
	}
	return &fresh, nil
}

func (p *progress) save(ctx context.Context) error {
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return writeSecret(ctx, p.path, text)
}

func (p *progress) remove() error { return os.Remove(p.path) }
