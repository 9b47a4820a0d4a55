package config

import (
	"github.com/submitqueue/submitqueue/submitqueue/phabricator"
)

// Phabricator lets a queue land the revisions of one repository.
type Phabricator struct {
	URL        string `yaml:"url" is:"required"`
	Token      string `yaml:"token" is:"required secret"`
	Repository string `yaml:"repository" is:"required"`
	Staging    string `yaml:"staging" is:"repo"`
}

func (p *Phabricator) check() error {
	_, err := phabricator.New(phabricator.Config(*p))
	return err
}
