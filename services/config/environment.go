package config

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const namePattern = `[A-Za-z_][A-Za-z0-9_]*`

var (
	reference = regexp.MustCompile(`\$?\$\{(` + namePattern + `\})?`)
	userInfo  = regexp.MustCompile(`^[A-Za-z+]+://[^/]*@`)

	// secretName matches variables that look like credentials.
	secretName = regexp.MustCompile(`(?i)TOKEN|SECRET|PASSWORD|_KEY`)
	// basicName matches variables that are no secrets, whatever the file does with them.
	basicName = regexp.MustCompile(`^(HOME|PATH|USER|LOGNAME|SHELL|PWD|TMPDIR|TZ|LANG|LC_.*|XDG_.*)$`)
)

// expand replaces each ${NAME} in n's value; $${ stands for ${. A value that
// becomes a URL's user or password is percent-encoded.
func (d decoder) expand(n *yaml.Node) (string, error) {
	var out strings.Builder
	text, done := n.Value, 0
	credentialsStart, credentialsEnd := strings.Index(text, "://"), len(userInfo.FindString(text))
	for _, span := range reference.FindAllStringIndex(text, -1) {
		out.WriteString(text[done:span[0]])
		done = span[1]
		match := text[span[0]:span[1]]
		if strings.HasPrefix(match, "$$") {
			out.WriteString(match[1:])
			continue
		}
		name, closed := strings.CutSuffix(match[len("${"):], "}")
		if !closed {
			return "", at(n, "a variable is written ${NAME}, with no default; write $${ for a literal ${")
		}
		value, set := os.LookupEnv(name)
		if !set {
			return "", at(n, "the environment variable %s is not set", name)
		}
		d.variables[name] = value
		if credentialsStart < span[0] && span[0] < credentialsEnd {
			value = percentEncode(value)
		}
		out.WriteString(value)
	}
	return out.String() + text[done:], nil
}

func percentEncode(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// Variables returns b.Env as NAME=value, sorted.
func (b Build) Variables() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Env)) {
		env = append(env, name+"="+b.Env[name])
	}
	return env
}

// minRedactedBytes keeps a password such as "sq" from blanking out every word
// that contains it, which would give it away besides.
const minRedactedBytes = 6

// secrets returns the secret keys' values, the passwords in URLs, and the values of
// the secret-looking variables that the file refers to.
func (c *Config) secrets() (secrets []string) {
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
func (c *Config) Redactor() *strings.Replacer {
	secrets := c.secrets()
	// Longest first, in case one secret starts with another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minRedactedBytes {
			pairs = append(pairs, secret, "[redacted]", percentEncode(secret), "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}
