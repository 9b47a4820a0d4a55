package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Committer is who a queue commits as.
type Committer struct {
	Name  string `yaml:"name"`
	Email string `yaml:"email"`
	// SigningKey is the path of an SSH private key.
	SigningKey string `yaml:"signing_key" is:"path"`
}

func (c *Committer) check() error { return gitrepo.Committer{Name: c.Name, Email: c.Email}.Check() }

// Load returns the committer with its signing key read from the file.
func (c Committer) Load() (gitrepo.Committer, error) {
	committer := gitrepo.Committer{Name: c.Name, Email: c.Email}
	if c.SigningKey == "" {
		return committer, nil
	}
	var err error
	committer.SigningKey, err = os.ReadFile(c.SigningKey)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is left out, since it may be a key that was pasted in its place.
		return committer, fmt.Errorf("the file named by committer.signing_key cannot be read: %w", failure.Err)
	}
	return committer, committer.Check()
}
