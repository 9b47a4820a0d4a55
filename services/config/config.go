// Package config reads sq.yaml.
//
// The structs here are the schema: a new key is a new field, whose tags
// (see field.go) say how to read and check it. Every error names the line.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// SQLite is the value of Database that keeps everything in the data directory.
const SQLite = "sqlite"

// NoAddress is the value of Advertise for a process that no gateway can reach.
const NoAddress = "none"

// A Config is a checked sq.yaml, with its defaults filled in and its paths
// made absolute.
type Config struct {
	Listen string `yaml:"listen" is:"fixed"`
	// URL is where people reach the console, with no slash at its end. It may be empty.
	URL string `yaml:"url"`
	// Advertise is where a gateway asks this process for its status.
	Advertise string `yaml:"advertise" is:"fixed"`
	DataDir   string `yaml:"data_dir" is:"path fixed storage"`
	Database  string `yaml:"database" is:"fixed storage"`
	// QueueDatabase, if set, holds the message queues apart from Database.
	QueueDatabase string       `yaml:"queue_database" is:"fixed storage"`
	Gates         string       `yaml:"gates" is:"fixed storage" oneof:"db off"`
	Tokens        []Token      `yaml:"tokens" for:"gateway" is:"shared"`
	Login         *Login       `yaml:"login" for:"gateway" is:"filled"`
	Access        []AccessRule `yaml:"access"`
	TLS           *TLS         `yaml:"tls"`
	Hooks         []Hook       `yaml:"hooks" for:"orchestrator stovepipe"`
	Queues        []Queue      `yaml:"queues" is:"required"`
	// MaxLocalBuilds is 0 for the default: see [Config.LocalBuildLimit].
	MaxLocalBuilds int `yaml:"max_local_builds" min:"1"`

	// GateDir is CONSUMER_GATE_DIR.
	GateDir string
	// SQ is the path of the sq program, which local builds get on their PATH. It may be empty.
	SQ string

	// file is the path that was loaded, if any, and dir is what its paths are relative to.
	file, dir string
	sources
	// services are those whose secrets were read.
	services []string
	// written has a line for each key, as the file has it but without secrets. See [Config.Digest].
	written []string
}

func (c *Config) setDefaults() {
	c.Listen, c.DataDir, c.Database, c.Gates = "127.0.0.1:7070", ".sq", SQLite, "off"
}

func (c *Config) check() error {
	return cmp.Or(
		blame("listen", CheckListen(c.Listen)),
		blame("url", c.checkURL()),
		blame("advertise", CheckAdvertise(c.Advertise)),
		checkDatabase("database", &c.Database, false),
		checkDatabase("queue_database", &c.QueueDatabase, true),
		c.checkHooks(),
		c.checkAccess(),
	)
}

// checkURL also drops the slash at the end.
func (c *Config) checkURL() error {
	if c.URL == "" {
		return nil
	}
	u, err := url.Parse(strings.TrimSpace(c.URL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return errors.New("url must be the console's address with no path or password, such as https://sq.example.com")
	}
	c.URL = u.Scheme + "://" + u.Host
	return nil
}

// checkDatabase also trims the value, which may come from a file, and puts the database's kind in lower case.
func checkDatabase(key string, value *string, optional bool) error {
	*value = strings.TrimSpace(*value)
	switch scheme, rest, isURL := strings.Cut(*value, "://"); {
	case strings.EqualFold(*value, SQLite):
		*value = SQLite
	case isURL && strings.EqualFold(scheme, "mysql"):
		*value = "mysql://" + rest
	case *value != "" || !optional:
		return blame(key, fmt.Errorf("%s must be sqlite or mysql://user:password@host:3306/name", key))
	}
	return nil
}

// CheckListen refuses an address that is not a host and a port.
func CheckListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("the address to listen on must be a host and a port, such as 127.0.0.1:7070, not %q", address)
	}
	return nil
}

var hostName = regexp.MustCompile(`^[\w.-]{1,253}$`)

// CheckAdvertise refuses an address that is not empty, a host, or a host and a port.
func CheckAdvertise(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "1"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	ip := net.ParseIP(host)
	if address != "" && (err != nil || number == 0 || ip.IsUnspecified() || ip == nil && !hostName.MatchString(host)) {
		return fmt.Errorf("the address to advertise must be a host that others can reach, with or without a port, or %s; not %q", NoAddress, address)
	}
	return nil
}

// TLS names the server's certificate chain and private key, as PEM files.
type TLS struct {
	Cert string `yaml:"cert" is:"required path"`
	Key  string `yaml:"key" is:"required path"`
}
