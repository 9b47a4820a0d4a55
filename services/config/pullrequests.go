package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// PullRequests has the keys that every forge's block takes. A block embeds it, and so has
// its defaults. A block that has a check of its own must call this one's.
type PullRequests struct {
	// WebhookSecret is empty if the queue only polls.
	WebhookSecret string `yaml:"webhook_secret" is:"secret" for:"gateway"`
	Label         string `yaml:"label"`
	// Approvals is the least that a pull request needs. The repository's rules may ask for more.
	Approvals int `yaml:"approvals" min:"0"`
	// Bots are the logins of accounts that may land, although the forge does not say that they may write.
	Bots []string `yaml:"bots"`
	// Hotfixers are the logins of those who may order a hotfix or a raised priority. With none,
	// every person who may write may.
	Hotfixers []string `yaml:"hotfixers"`
	// ReuseChecks lets a pull request's own checks stand in for a build of the same tree.
	ReuseChecks bool `yaml:"reuse_checks"`
}

func (p *PullRequests) setDefaults() { p.Label, p.Approvals = "land", 1 }

func (p *PullRequests) check() error {
	switch {
	case p.WebhookSecret != "" && len(p.WebhookSecret) < minTokenBytes:
		return blame("webhook_secret", errors.New("webhook_secret needs at least 16 characters; `openssl rand -hex 24` makes one"))
	case strings.TrimSpace(p.Label) == "":
		return blame("label", errors.New("label is empty"))
	}
	return cmp.Or(blame("bots", checkLogins(p.Bots)), blame("hotfixers", checkLogins(p.Hotfixers)))
}

// checkLogins checks the names of a forge's users, and takes any @ off them.
func checkLogins(logins []string) error {
	for i, login := range logins {
		if logins[i] = strings.TrimPrefix(strings.TrimSpace(login), "@"); logins[i] == "" || strings.ContainsAny(logins[i], " ,:/*") {
			return fmt.Errorf(`%.64q is not a login; write each as the forge shows it, such as "ada" or "renovate[bot]"`, login)
		}
	}
	return nil
}
