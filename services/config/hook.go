package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook/webhook"
)

// A Hook is a URL that is told of requests' ends and of trunk's health.
type Hook struct {
	Name   string `yaml:"name" is:"required"`
	URL    string `yaml:"url" is:"required secret"`
	Secret string `yaml:"secret" is:"required secret"`
	// Events and Queues are empty for all.
	Events   []hook.Type   `yaml:"events"`
	Queues   []string      `yaml:"queues"`
	Timeout  time.Duration `yaml:"timeout"`
	RetryFor time.Duration `yaml:"retry_for"`
}

func (h *Hook) check() (err error) {
	if err := entity.CheckLength("the hook's name", h.Name); err != nil {
		return blame("name", err)
	}
	for _, event := range h.Events {
		if !slices.Contains(hook.Types(), event) {
			return blame("events", fmt.Errorf("there is no event %.64q; the events are %s", event, hook.Types()))
		}
	}
	_, err = webhook.New(h.Config())
	return err
}

// Config returns where and how the events are posted.
func (h *Hook) Config() webhook.Config {
	return webhook.Config{URL: h.URL, Secret: h.Secret, Timeout: h.Timeout}
}

func (h *Hook) clash(earlier any) error {
	if earlier.(*Hook).Name == h.Name {
		return fmt.Errorf("there is already a hook named %q", h.Name)
	}
	return nil
}

func (c *Config) checkHooks() error {
	for _, h := range c.Hooks {
		for _, name := range h.Queues {
			if !slices.ContainsFunc(c.Queues, func(q Queue) bool { return q.Name == name }) {
				return blame("hooks", fmt.Errorf("hook %q names the queue %.255q, and there is none", h.Name, name))
			}
		}
	}
	return nil
}
