package config

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Sandbox says what a command may use besides the default. The word off may take its place.
type Sandbox struct {
	Off   bool
	Read  []string `yaml:"read" is:"paths"`
	Write []string `yaml:"write" is:"paths"`
}

func (s *Sandbox) turnOff() { s.Off = true }

// AnalyzerSettings returns the build whose variables and sandbox a command analyzer has.
func (q *Queue) AnalyzerSettings() Build {
	if q.Lands() {
		return q.Build
	}
	return q.Stovepipe.Build
}

// OwnFiles lists the server's files, which builds may not read: the config, the data, the
// keys and other secrets, the gates and the repositories that are on this machine.
func (c *Config) OwnFiles() []string {
	sessions, _ := SavedSessionsDir() // a user with no home has none
	files := []string{c.dir, c.file, c.GateDir, sessions}
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		files = append(files, path)
		// Kubernetes writes a new copy of a Secret beside the old one, before it points ..data at it.
		if _, err := os.Lstat(filepath.Join(filepath.Dir(path), "..data")); err == nil {
			files = append(files, filepath.Dir(path))
		}
	}
	visitStrings(reflect.ValueOf(c), field{}, func(f field, value string) {
		if path := strings.TrimPrefix(value, "file://"); f.is("path") || f.is("repo") && isPath(path) {
			files = append(files, path)
		}
	})
	return slices.DeleteFunc(files, func(path string) bool { return path == "" })
}

// SecretsOf returns the values that b.Env hands over and that the file does not spell out,
// or that it uses as secrets elsewhere. They are masked in b's logs, whatever their names.
func (c *Config) SecretsOf(b Build) []string {
	secrets := c.Secrets()
	for name, value := range c.variables {
		if !basicName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	values := strings.Join(slices.Collect(maps.Values(b.Env)), "\x00")
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" || !strings.Contains(values, secret) })
}
