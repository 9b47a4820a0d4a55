package shell

import (
	"bytes"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	mask = "[redacted]"
	// minSecretBytes keeps a value such as "true" from being masked all over a log.
	minSecretBytes = 6
)

var (
	secretName  = regexp.MustCompile(`(?i)TOKEN|SECRET|PASSW|CREDENTIAL|(KEY|(^|_)(PASS|PASSPHRASE|PWD|PAT|AUTH))($|_)`)
	urlPassword = regexp.MustCompile(`://[^\s:/@]*:([^\s/]+)@`)
)

// A Masker passes output on with each secret replaced, even one that is split across writes.
type Masker struct {
	to      io.Writer
	secrets [][]byte
	// held is the end of the output so far, which may be the start of a secret.
	held []byte
}

// Mask returns a masker for the secrets that a command with these settings is given: Secrets,
// the values of variables that are named like secrets, and the passwords in URLs.
func (s Settings) Mask(to io.Writer) *Masker {
	values := slices.Clone(s.Secrets)
	for _, variable := range slices.Concat(inherited(s.Inherit), s.Env) {
		name, value, _ := strings.Cut(variable, "=")
		if secretName.MatchString(name) {
			values = append(values, value)
		}
		for _, match := range urlPassword.FindAllStringSubmatch(value, -1) {
			decoded, _ := url.PathUnescape(match[1])
			values = append(values, match[1], decoded)
		}
	}
	m := &Masker{to: to}
	for _, value := range values {
		if _, err := os.Stat(value); err == nil && filepath.IsAbs(value) {
			continue // the secret is in the file, and its name helps to read the log
		}
		// Programs indent or join the lines of a secret that has several.
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecretBytes {
				m.secrets = append(m.secrets, []byte(line))
			}
		}
	}
	return m
}

// MaskText returns text with the secrets that [Settings.Mask] knows replaced.
func (s Settings) MaskText(text string) string {
	var masked strings.Builder
	m := s.Mask(&masked)
	_, _ = io.WriteString(m, text) // a Builder does not fail
	m.Flush()
	return masked.String()
}

func (m *Masker) Write(output []byte) (int, error) {
	if len(m.secrets) == 0 {
		return m.to.Write(output)
	}
	return len(output), m.pass(append(m.held, output...), m.startOfUnfinished)
}

// Flush passes on what was held back. Call it when the output has ended.
func (m *Masker) Flush() {
	_ = m.pass(m.held, func(text []byte) int { return len(text) }) // a log that fails does not break a build
}

// pass writes text with its secrets masked, and holds back what follows the position that end gives.
func (m *Masker) pass(text []byte, end func([]byte) int) error {
	var masked []byte
	for {
		stop := end(text)
		start, length := m.firstSecret(text)
		if start >= stop {
			masked, m.held = append(masked, text[:stop]...), slices.Clone(text[stop:])
			break
		}
		masked, text = append(append(masked, text[:start]...), mask...), text[start+length:]
	}
	if len(masked) == 0 {
		return nil
	}
	_, err := m.to.Write(masked)
	return err
}

// firstSecret finds the longest of the secrets that start earliest. With none, start is len(text).
func (m *Masker) firstSecret(text []byte) (start, length int) {
	start = len(text)
	for _, secret := range m.secrets {
		i := bytes.Index(text[:min(len(text), start+len(secret))], secret)
		if i >= 0 && (i < start || len(secret) > length) {
			start, length = i, len(secret)
		}
	}
	return start, length
}

// startOfUnfinished returns where text ends in the first part of a secret, or else len(text).
func (m *Masker) startOfUnfinished(text []byte) int {
	start := len(text)
	for _, secret := range m.secrets {
		for i := max(0, len(text)-len(secret)+1); i < start; i++ {
			if bytes.HasPrefix(secret, text[i:]) {
				start = i
			}
		}
	}
	return start
}
