package host

import (
	"strings"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Forges has each queue's forge, or nil.
func (h Host) Forges() extension.ByQueue[*forge.Target] {
	return Profiles(h, func(q config.Queue, repo *gitrepo.Repo) *forge.Target {
		if q.GitHub == nil || !q.Lands() {
			return nil
		}
		client := h.GitHub[q.Name]
		target := &forge.Target{
			Forge:  github.New(github.Config{Client: client, Label: q.GitHub.Label, WebhookSecret: q.GitHub.WebhookSecret}),
			Source: gitsource.New(repo),
		}
		for _, other := range h.Config.Queues {
			if other.Name == q.Name {
				target.Own = len(target.Trunks)
			}
			if theirs := h.GitHub[other.Name]; theirs != nil && strings.EqualFold(theirs.WebURL(), client.WebURL()) {
				target.Trunks = append(target.Trunks, h.Repos[other.Name].TrunkRef)
			}
		}
		return target
	})
}
