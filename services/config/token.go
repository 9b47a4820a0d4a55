package config

import (
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// minTokenBytes is all that stands against guessing: attempts are not limited.
const minTokenBytes = 16

// A Token admits a named caller.
type Token struct {
	Name   string      `yaml:"name" is:"required"`
	Role   access.Role `yaml:"role" is:"required" oneof:"read submit land admin"`
	Secret string      `yaml:"token" is:"required secret header"`
	// Queues is nil for the whole server.
	Queues []string `yaml:"queues" is:"filled"`
}

func (t *Token) check() error {
	if err := entity.CheckLength("the token's name", t.Name); err != nil {
		return blame("name", err)
	}
	if len(t.Secret) < minTokenBytes {
		return blame("token", fmt.Errorf("a token needs at least %d characters; `openssl rand -hex 24` makes one", minTokenBytes))
	}
	return nil
}

// A name may have two tokens, which is how one is rotated.
func (t *Token) clash(earlier any) error {
	if other := earlier.(*Token); other.Secret == t.Secret {
		return fmt.Errorf("%q has the same token as %q", t.Name, other.Name)
	}
	return nil
}
