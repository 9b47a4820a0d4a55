package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 1 << 20

// Load reads the file at path, with the process's environment and the secrets of every service.
func Load(path string) (*Config, error) { return LoadFor(path, nil) }

// LoadFor is [Load] for a process that runs only some services. None means all. A secret
// that only other services use is not read, and has a value that nobody can guess.
func LoadFor(path string, services []string) (*Config, error) {
	return load(path, newDecoder(services))
}

// LoadSettings is [Load] for a command that runs no service. It checks every key, and needs
// no secret but those of the databases.
func LoadSettings(path string) (*Config, error) {
	d := newDecoder(nil)
	d.services, d.users = nil, nil
	return load(path, d)
}

// LoadStorage reads only the keys that say where the state is kept: data_dir, database,
// queue_database and gates. The config that it returns has no queues. It is for a backup, which
// a mistake elsewhere in the file must not stop.
func LoadStorage(path string) (*Config, error) {
	d := newDecoder(nil)
	d.storageOnly = true
	return load(path, d)
}

func load(path string, d decoder) (*Config, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no config file %s; write one with sq init, or name one with --config", path)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	cfg, err := d.parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	cfg.file = filepath.Join(cfg.dir, filepath.Base(path))
	return cfg, nil
}

// Parse is [Load] for the text of a file in dir.
func Parse(text []byte, dir string) (*Config, error) { return newDecoder(nil).parse(text, dir) }

func newDecoder(services []string) decoder {
	cfg := &Config{
		GateDir: os.Getenv("CONSUMER_GATE_DIR"), services: selectServices(services),
		sources: sources{variables: map[string]string{}, files: map[string]string{}},
	}
	return decoder{Config: cfg, users: cfg.services}
}

func (d decoder) parse(text []byte, dir string) (*Config, error) {
	if len(text) > maxFileBytes {
		return nil, errors.New("the file is over the limit of 1 MiB")
	}
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	if d.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := d.decode(root, reflect.ValueOf(d.Config).Elem(), field{key: "the file"}); err != nil {
		return nil, err
	}
	d.DataDir = d.absolute(d.DataDir) // the default is relative too
	slices.Sort(d.written)
	return d.Config, nil
}

// parseYAML returns the file's one document, free of duplicate keys and of
// aliases that loop or explode.
func parseYAML(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := stream.Decode(&document)
		if err == nil {
			err = document.Decode(new(any))
		}
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; it needs at least one queue under queues")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, at(&document, "a second YAML document starts here; remove the ---")
		default:
			root = document.Content[0]
		}
	}
}

func syntaxError(err error) error {
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(several.Errors[0])
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		message += "; indent with spaces, and quote a value that starts with a symbol"
	case strings.Contains(message, "expected ','"):
		message += `; inside braces or brackets, quote a "${NAME}"`
	case strings.Contains(message, "mapping values are not allowed"):
		message += `; check the indentation, and quote a value that holds ": "`
	case strings.Contains(message, "UTF-8"):
		message += "; save the file as UTF-8"
	}
	return errors.New(message)
}
