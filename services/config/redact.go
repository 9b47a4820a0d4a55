package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var (
	// secretName matches variables that look like credentials.
	secretName = regexp.MustCompile(`(?i)TOKEN|SECRET|PASSWORD|_KEY`)
	// basicName matches variables that are no secrets, whatever the file does with them.
	basicName = regexp.MustCompile(`^(HOME|PATH|USER|LOGNAME|SHELL|PWD|TMPDIR|TZ|LANG|LC_.*|XDG_.*)$`)
)

// minRedactedBytes keeps a password such as "sq" from blanking out every word
// that contains it, which would give it away besides.
const minRedactedBytes = 6

// Secrets returns the secret keys' values, the passwords in URLs, the text of the files that
// the config refers to, and the values of the secret-looking variables that it refers to.
func (c *Config) Secrets() []string {
	secrets := slices.Collect(maps.Values(c.files))
	visitStrings(reflect.ValueOf(c), field{}, func(f field, value string) {
		if f.is("secret") {
			secrets = append(secrets, value)
		} else if u, err := url.Parse(value); err == nil {
			password, _ := u.User.Password()
			secrets = append(secrets, password)
		}
	})
	for name, value := range c.variables {
		if secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// Redactor returns a replacer that hides the config's secrets.
func (c *Config) Redactor() *strings.Replacer { return Redactor(c.Secrets()) }

// Redactor returns a replacer that hides secrets, also as they are written in a URL or in JSON.
func Redactor(secrets []string) *strings.Replacer {
	// Longest first, in case one secret starts with another.
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(secrets), longestFirst) {
		if len(secret) >= minRedactedBytes {
			pairs = append(pairs, secret, "[redacted]", percentEncode(secret), "[redacted]", jsonEscape(secret), "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}

func jsonEscape(s string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // any string can be encoded
	return quoted.String()[1 : quoted.Len()-len("\"\n")]
}
