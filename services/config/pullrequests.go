package config

import (
	"errors"
	"fmt"
	"strings"
)

// PullRequests has the keys that every forge's block takes. A block embeds it, and so has
// its defaults. A block that has a check of its own must call this one's.
type PullRequests struct {
	// WebhookSecret is empty if the queue only polls.
	WebhookSecret string `yaml:"webhook_secret" is:"secret"`
	Label         string `yaml:"label"`
	// Approvals is the least that a pull request needs. The repository's rules may ask for more.
	Approvals int `yaml:"approvals" min:"0"`
	// Bots are the logins of accounts that may land, although the forge does not say that they may write.
	Bots []string `yaml:"bots"`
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
	for i, bot := range p.Bots {
		if p.Bots[i] = strings.TrimPrefix(strings.TrimSpace(bot), "@"); p.Bots[i] == "" || strings.ContainsAny(p.Bots[i], " ,:/*") {
			return blame("bots", fmt.Errorf(`%.64q is not a login; write each as the forge shows it, such as "renovate[bot]"`, bot))
		}
	}
	return nil
}
