package config

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// This file decides which secrets a process reads, given the services that it runs.

func selectServices(names []string) []string {
	return slices.DeleteFunc([]string{topickey.Gateway, topickey.Orchestrator, topickey.Runway, topickey.Stovepipe}, func(service string) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, service) })
	})
}

// IsFor reports whether the config has the secrets that a service uses.
func (c *Config) IsFor(service string) bool { return slices.Contains(c.services, service) }

// forUsersOf returns the decoder of one of a struct's keys. beside has all the keys that the struct is given.
func (d decoder) forUsersOf(f field, beside []entry) decoder {
	users := strings.Fields(f.tag.Get("for"))
	watched := valueOf("stovepipe", beside) != nil
	if f.key == "build" && watched && hasCommandAnalyzer(beside) {
		users = append(users, topickey.Stovepipe) // the analyzer has the build's variables
	}
	d.users = slices.DeleteFunc(slices.Clone(d.users), func(service string) bool {
		// Stovepipe has no use for the repository of a queue that it does not watch.
		idle := service == topickey.Stovepipe && !watched && (f.is("forge") || f.key == "repo")
		return idle || len(users) > 0 && !slices.Contains(users, service)
	})
	d.shared = d.shared || f.is("shared")
	return d
}

func hasCommandAnalyzer(queue []entry) bool {
	analyzer := valueOf("analyzer", queue)
	return analyzer != nil && analyzer.Kind == yaml.MappingNode && valueOf("command", entries(analyzer)) != nil
}

// valueOf returns the value of a key, or nil if it has none.
func valueOf(key string, given []entry) *yaml.Node {
	i := slices.IndexFunc(given, func(e entry) bool { return strings.EqualFold(e.key.Value, key) })
	if i < 0 || isNull(given[i].value) {
		return nil
	}
	return given[i].value
}

// expandIfUsed is [decoder.expand], except that it reads no secret that the process has no use for.
func (d decoder) expandIfUsed(n *yaml.Node, f field) (string, error) {
	if len(d.users) > 0 || !f.is("secret") && !f.is("env") && !f.is("repo") {
		return d.expand(n)
	}
	if d.shared {
		if text, err := d.expand(n); !errors.As(err, new(unavailableError)) {
			return text, err
		}
	}
	refers := false
	text, err := replaceReferences(n, func(source string) (string, error) {
		refers = true
		_, _ = d.noteFile(source) // it is hidden from builds, if it is there
		return "", nil
	})
	if refers {
		text = placeholder(n.Value)
	}
	return text, err
}

var placeholderKey = rand.Text()

const placeholderPrefix = "https://unread.invalid/"

// placeholder returns what stands for a secret that was not read. It passes as a token, a key
// and a URL. It is the same after a reload, and as a token it admits nobody.
func placeholder(written string) string {
	return fmt.Sprintf("%sunread/%x", placeholderPrefix, sha256.Sum256([]byte(placeholderKey+written)))
}

// IsUnread reports whether a value only stands for a secret that this process did not read.
func IsUnread(secret string) bool { return strings.HasPrefix(secret, placeholderPrefix) }
