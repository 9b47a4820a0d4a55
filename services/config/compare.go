package config

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file compares configs: those of two nodes, and a node's before and after a reload.

var credentialsInURL = regexp.MustCompile(`://[^/\s]*@`)

// noteWritten records a node for [Config.Digest].
func (d decoder) noteWritten(n *yaml.Node, f field) {
	text := credentialsInURL.ReplaceAllString(n.Value, "://")
	if f.is("secret") || f.is("env") && secretName.MatchString(f.key) {
		text = strings.Join(reference.FindAllString(n.Value, -1), "")
	} else if f.tag.Get("oneof") != "" {
		text = strings.ToLower(text)
	}
	if !f.is("fixed") {
		d.written = append(d.written, fmt.Sprintf("%q %q", d.path, text))
	}
}

// Digest tells apart configs that were read from different files. It covers the keys that can
// be reloaded, as they are written. It leaves out every secret, and the values of variables and
// files, so it is the same for every process that reads one file, and anybody may see it.
func (c *Config) Digest() string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(strings.Join(c.written, "\n"))))
}

// CheckReplaces returns an error that names the keys, if only a restart can put c in place of old.
func (c *Config) CheckReplaces(old *Config) error {
	var fixed []string
	for _, f := range differingKeys(c.withoutLogins(), old.withoutLogins()) {
		if f.is("fixed") {
			fixed = append(fixed, f.key)
		}
	}
	if (c.TLS == nil) != (old.TLS == nil) {
		fixed = append(fixed, "whether there is tls")
	}
	if len(fixed) > 0 {
		return fmt.Errorf("a reload cannot change %s; undo that edit, or restart the server", strings.Join(fixed, " or "))
	}
	return nil
}

// withoutLogins returns a copy without the databases' users and passwords, which can be rotated.
func (c *Config) withoutLogins() *Config {
	bare := *c
	bare.Database, bare.QueueDatabase = credentialsInURL.ReplaceAllString(c.Database, "://@"), credentialsInURL.ReplaceAllString(c.QueueDatabase, "://@")
	return &bare
}

// ChangesFrom describes how c differs from old, with the names of keys and queues and no values.
func (c *Config) ChangesFrom(old *Config) (changes []string) {
	for _, f := range differingKeys(c, old) {
		if f.key != "queues" {
			changes = append(changes, "changed "+f.key)
		}
	}
	for _, q := range c.Queues {
		if before := old.queue(q.Name); before == nil {
			changes = append(changes, "added queue "+q.Name)
		} else if differing := keys(differingKeys(&q, before)); len(differing) > 0 {
			changes = append(changes, fmt.Sprintf("changed %s of queue %s", strings.Join(differing, " and "), q.Name))
		}
	}
	for _, q := range old.Queues {
		if c.queue(q.Name) == nil {
			changes = append(changes, "removed queue "+q.Name)
		}
	}
	return changes
}

// queue returns the queue of that name, or nil.
func (c *Config) queue(name string) *Queue {
	if i := slices.IndexFunc(c.Queues, func(q Queue) bool { return q.Name == name }); i >= 0 {
		return &c.Queues[i]
	}
	return nil
}

func differingKeys[T any](a, b *T) []field {
	value := func(block *T, f field) any { return reflect.ValueOf(block).Elem().FieldByIndex(f.index).Interface() }
	return slices.DeleteFunc(fieldsOf(reflect.TypeFor[T]()), func(f field) bool { return reflect.DeepEqual(value(a, f), value(b, f)) })
}
