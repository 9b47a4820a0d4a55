package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/platform/database"
)

// A MySQL is a MySQL or MariaDB server of the caller's own on loopback, which it may kill.
// Set Dir, then call Start. Its commits survive kill -9, though not a power cut.
type MySQL struct {
	process
	// Mysqld is the path of MySQL's server. If it is empty, MariaDB's is run.
	Mysqld string
	// Dir holds its data and its log. Keep it short, since it also holds a socket.
	Dir  string
	addr *net.TCPAddr
}

// Addr is the host and port, which stay the same from one Start to the next.
func (m *MySQL) Addr() string { return m.addr.String() }

// URL names the server, for [CreateDatabase].
func (m *MySQL) URL() string { return "mysql://root@" + m.Addr() + "/" }

// Start returns once the server answers. The first call also installs it.
func (m *MySQL) Start(ctx context.Context) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	options := []string{"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(m.Dir, "data")}
	if m.addr == nil {
		if err := m.install(ctx, options); err != nil {
			return err
		}
	}
	server := m.Mysqld
	if server != "" {
		// Without its X plugin, it says only once that it is ready.
		options = append(options, "--mysqlx=OFF", "--secure-file-priv=NULL", "--sync-binlog=0", "--innodb-flush-method=nosync")
	} else if server, err = exec.LookPath("mariadbd"); err != nil {
		server = "/usr/sbin/mariadbd" // which few users have on their PATH
	}
	cmd := exec.Command(server, append(options, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(m.addr.Port),
		"--socket="+filepath.Join(m.Dir, "socket"), "--max-connections=1000", "--innodb-flush-log-at-trx-commit=2")...)
	return m.launch(ctx, cmd, filepath.Join(m.Dir, "log"), func(output []byte) bool {
		return strings.Contains(string(output), "ready for connections")
	})
}

func (m *MySQL) install(ctx context.Context, options []string) error {
	if err := os.MkdirAll(m.Dir, 0o755); err != nil {
		return err
	}
	install := exec.CommandContext(ctx, "mariadb-install-db", append(options, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	if m.Mysqld != "" {
		install = exec.CommandContext(ctx, m.Mysqld, append(options, "--initialize-insecure", "--innodb-flush-method=nosync")...)
	}
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("%s, which comes with the database server: %w\n%s", install.Args[0], err, output)
	}
	var err error
	m.addr, err = lastingAddr()
	return err
}

// CreateDatabase makes an empty database on the server at a mysql:// URL, and
// returns its URL and a function that drops it.
func CreateDatabase(ctx context.Context, server string) (where string, drop func() error, err error) {
	u, err := url.Parse(server)
	if err != nil {
		return "", nil, errors.New("the database server's address is not a URL") // err would quote the password
	}
	u.Path = "/information_schema"
	admin := u.String()
	run := func(ctx context.Context, statement string) error {
		db, err := database.OpenMySQL(admin)
		if err != nil {
			return err
		}
		_, err = db.Exec(ctx, statement)
		return errors.Join(err, db.Close())
	}
	name := "sq_rig_" + strings.ToLower(rand.Text())
	if err := run(ctx, "CREATE DATABASE "+name+" CHARACTER SET utf8mb4"); err != nil {
		return "", nil, err
	}
	u.Path = "/" + name
	return u.String(), func() error { return run(context.WithoutCancel(ctx), "DROP DATABASE "+name) }, nil
}
