package config

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook/slack"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook/webhook"
)

// A Hook is a URL that is told of requests' ends and of trunk's health.
type Hook struct {
	Name   string     `yaml:"name" is:"required"`
	URL    string     `yaml:"url" is:"required secret"`
	Format HookFormat `yaml:"format" oneof:"json slack"`
	// Secret signs the events of the json format.
	Secret string `yaml:"secret" is:"secret"`
	// Queues is empty for all, and Events for those that are usual in the format.
	Events   []hook.Type   `yaml:"events"`
	Queues   []string      `yaml:"queues"`
	Timeout  time.Duration `yaml:"timeout"`
	RetryFor time.Duration `yaml:"retry_for"`
}

// A HookFormat is what a hook's events are posted as.
type HookFormat string

// The formats.
const (
	SignedJSON HookFormat = "json"
	// Slack is a chat message, which Mattermost takes too.
	Slack HookFormat = "slack"
)

func (h *Hook) setDefaults() { h.Format = SignedJSON }

func (h *Hook) check() (err error) {
	if err := entity.CheckLength("the hook's name", h.Name); err != nil {
		return blame("name", err)
	}
	for _, event := range h.Events {
		if !slices.Contains(hook.Types(), event) {
			return blame("events", fmt.Errorf("there is no event %.64q; the events are %s", event, hook.Types()))
		}
	}
	if h.Format == Slack && h.Secret != "" {
		return blame("secret", errors.New("a chat service checks no signature, so a hook with format: slack takes no secret; its url is the secret"))
	} else if h.Format != Slack && h.Secret == "" {
		return errors.New("an item of hooks needs secret, to sign its events; for Slack or Mattermost, give it format: slack instead")
	}
	_, err = h.Receiver("")
	return err
}

// Receiver returns the hook, with what it is to hear. Its events link to the console.
func (h *Hook) Receiver(console entity.ConsoleURL) (_ hook.Receiver, err error) {
	r := hook.Receiver{Name: h.Name, Types: h.Events, Queues: h.Queues, RetryFor: h.RetryFor, Console: console}
	if h.Format != Slack {
		r.Hook, err = webhook.New(webhook.Config{URL: h.URL, Secret: h.Secret, Timeout: h.Timeout})
		return r, err
	}
	if len(r.Types) == 0 {
		r.Types = slack.UsualTypes()
	}
	r.Hook, err = slack.New(slack.Config{URL: h.URL, Timeout: h.Timeout})
	return r, err
}

func (h *Hook) clash(earlier any) error {
	if earlier.(*Hook).Name == h.Name {
		return fmt.Errorf("there is already a hook named %q", h.Name)
	}
	return nil
}

func (c *Config) checkHooks() error {
	for _, h := range c.Hooks {
		if err := c.checkQueueNames(fmt.Sprintf("hook %q", h.Name), h.Queues); err != nil {
			return blame("hooks", err)
		}
	}
	return nil
}
