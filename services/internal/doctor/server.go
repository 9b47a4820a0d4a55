package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// access checks what the server refuses to start without. It does not take the
// port, which a running server has.
func (s server) access(context.Context) probe.Finding {
	address, err := net.ResolveTCPAddr("tcp", s.Listen)
	if err != nil {
		return probe.Fail(err.Error(), "set listen to an address of this machine")
	}
	if s.TLS != nil {
		if _, err := tls.LoadX509KeyPair(s.TLS.Cert, s.TLS.Key); err != nil {
			return probe.Fail(err.Error(), "point tls.cert and tls.key at a certificate chain and its key, as PEM files")
		}
	}
	switch exposed := !address.IP.IsLoopback(); {
	case exposed && s.AdmitsEverybody():
		return probe.Fail("other machines can reach "+s.Listen+", and there are no tokens", "add tokens or login, or listen on 127.0.0.1")
	case exposed && s.TLS == nil:
		return probe.Warn("tokens reach "+s.Listen+" in the clear", "set tls, unless a proxy in front of the server ends TLS")
	}
	return probe.OK("the file is valid")
}

func (s server) dataDir(context.Context) probe.Finding {
	existing := s.DataDir
	for isMissing(existing) {
		existing = filepath.Dir(existing)
	}
	trial, err := os.MkdirTemp(existing, ".sq-doctor-")
	if err == nil {
		err = os.Remove(trial)
	}
	if err != nil {
		return probe.Fail(fmt.Sprintf("cannot write to %s: %v", s.DataDir, errors.Unwrap(err)), "set data_dir to a directory that this user can write to")
	}
	return probe.OK("%s is writable", s.DataDir)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (s server) database(ctx context.Context) probe.Finding {
	cfg := *s.Config
	if isMissing(filepath.Join(cfg.DataDir, "sq.db")) {
		cfg.DataDir = s.scratch // opening SQLite creates its file
	}
	var held host.Resources
	dbs, err := host.OpenDatabases(&cfg, &held)
	if err == nil {
		err = dbs.Check(ctx)
	}
	switch err = cmp.Or(err, held.Release()); {
	case err == nil:
		return probe.OK("it answers, and its schema is up to date")
	case errors.Is(err, database.ErrSchemaBehind):
		return probe.OK("sq serve or sq migrate has yet to bring its schema up to date")
	case errors.Is(err, database.ErrSchemaAhead):
		return probe.Fail(err.Error(), "upgrade sq to the release that last ran on this database")
	case cfg.Database == config.SQLite && cfg.QueueDatabase == "":
		return probe.Fail(err.Error(), "let this user read and write sq.db in the data directory, or restore that file from a backup")
	}
	return probe.Fail(err.Error(), "check that the server runs, that the database exists, and the user and password in its URL")
}
