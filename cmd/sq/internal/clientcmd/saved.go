package clientcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/services/config"
)

// A savedSession is the file in which sq login keeps the secret for one server. Its name has
// the server's scheme, host and port, so the secret goes nowhere else, and never in the clear
// if it was saved for https.
type savedSession string

func savedSessionFor(server string) (savedSession, error) {
	origin, err := client.Origin(server)
	if err != nil {
		return "", err
	}
	dir, err := config.SavedSessionsDir()
	return savedSession(filepath.Join(dir, url.QueryEscape(origin))), err
}

// connect returns a client that sends SQ_TOKEN if that is set, and otherwise what sq login saved, if anything.
func connect(server client.Config) (*client.Client, error) {
	server.Token = os.Getenv("SQ_TOKEN")
	// A user with no home has no session, and client.New reports a bad address.
	if saved, err := savedSessionFor(server.Server); err == nil && server.Token == "" {
		if server.Token, err = saved.read(); err != nil {
			return nil, err
		}
	}
	return client.New(server)
}

// read returns "" if nothing is saved. A file that may not be read is none of this user's,
// as is the case in a build's sandbox.
func (s savedSession) read() (string, error) {
	secret, err := os.ReadFile(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("cannot read the session that sq login saved: %w", err)
	}
	return strings.TrimSpace(string(secret)), nil
}

// write replaces the file with one that only this user can read.
func (s savedSession) write(secret string) error {
	dir := filepath.Dir(string(s))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(secret + "\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), string(s))
}
