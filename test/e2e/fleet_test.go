package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/modules/compose"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const (
	token    = "token-of-the-e2e-tests"
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// The reaper is an image that would have to be pulled. Each fleet removes itself.
	os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	m.Run()
}

// A fleet is one Compose project, with a directory and ports of its own.
type fleet struct {
	t      *testing.T
	name   string
	files  []string
	shared string
	docker *testcontainers.DockerProvider
}

// newFleet starts nothing yet. The overrides are further Compose files.
func newFleet(t *testing.T, overrides ...string) *fleet {
	docker, err := testcontainers.NewDockerProvider()
	if err == nil {
		t.Cleanup(func() { docker.Close() })
		err = docker.Health(t.Context())
	}
	if err != nil || os.Getenv("SQ_BINARY") == "" {
		const hint = "start Docker and run make e2e to run this test"
		require.Empty(t, os.Getenv("CI"), "%s: %v", hint, err)
		t.Skip(hint)
	}
	f := &fleet{
		t: t, docker: docker, shared: t.TempDir(),
		name:  "sq-e2e-" + strings.ToLower(rand.Text()[:8]),
		files: append([]string{"../../docker-compose.yml"}, overrides...),
	}
	t.Setenv("SQ_IMAGE", "submitqueue:e2e")
	t.Setenv("SQ_SHARED_DIR", f.shared)
	t.Setenv("SQ_PORT", "0")
	t.Setenv("SQ_TOKEN", token)
	f.removeAtEnd()
	return f
}

// newRepo stands in for the sample repository. Each of its builds adds the
// names of its files to [fleet.built].
func (f *fleet) newRepo() *gittest.Remote {
	repo := gittest.NewRemote(f.t)
	repo.Write(gittest.Trunk, gittest.Files{"test.sh": "ls >>/shared/built"})
	shared := filepath.Join(f.shared, "app.git")
	require.NoError(f.t, os.Rename(repo.Dir, shared))
	repo.Dir = shared
	require.NoError(f.t, os.WriteFile(filepath.Join(f.shared, "built"), nil, 0o644))
	f.files = append(f.files, "testdata/own-config.yml")
	f.editConfig(func(config string) string {
		return strings.Replace(config, "    build:\n", "    build:\n      sandbox: {write: [/shared/built]}\n", 1)
	})
	return repo
}

// editConfig gives a fleet that has called newRepo an edited copy of the usual config.
func (f *fleet) editConfig(edit func(string) string) {
	usual, err := os.ReadFile("../../deploy/compose/sq.yaml")
	require.NoError(f.t, err)
	require.NoError(f.t, os.WriteFile(filepath.Join(f.shared, "sq.yaml"), []byte(edit(string(usual))), 0o644))
}

func (f *fleet) built() []string {
	names, err := os.ReadFile(filepath.Join(f.shared, "built"))
	require.NoError(f.t, err)
	return strings.Fields(string(names))
}

// up makes the containers that are missing and waits for all to be healthy.
func (f *fleet) up() {
	ctx, cancel := context.WithTimeout(f.t.Context(), 5*patience)
	defer cancel()
	require.NoError(f.t, f.compose(func(stack compose.ComposeStack) error {
		return stack.Up(ctx, compose.Wait(true), compose.WithRecreate("never"))
	}))
	imageIsFresh = true
}

// buildImage builds the image, unless this run already has.
func (f *fleet) buildImage() {
	if !imageIsFresh {
		require.NoError(f.t, f.compose(func(stack compose.ComposeStack) error { return stack.Up(f.t.Context(), compose.RunServices("sample")) }))
		imageIsFresh = true
	}
}

// imageIsFresh is set once this run has built the image, which is slow even when
// every step of it is cached. The tests run one at a time.
var imageIsFresh bool

func (f *fleet) down(opts ...compose.StackDownOption) error {
	return f.compose(func(stack compose.ComposeStack) error { return stack.Down(context.Background(), opts...) })
}

// compose makes a new stack each time, because one remembers its containers.
func (f *fleet) compose(command func(compose.ComposeStack) error) error {
	files := f.files
	if !imageIsFresh {
		files = append([]string{files[0], "testdata/rebuild.yml"}, files[1:]...)
	}
	stack, err := compose.NewDockerComposeWith(compose.StackIdentifier(f.name), compose.WithStackFiles(files...))
	if err != nil {
		return err
	}
	return errors.Join(command(stack.WithOsEnv()), stack.Close())
}

// removeAtEnd sees to it that not even an interrupted run leaves containers behind.
func (f *fleet) removeAtEnd() {
	interrupted, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	disarm := context.AfterFunc(interrupted, func() {
		log.Fatalln("interrupted; removing", f.name+":", f.down(compose.RemoveVolumes(true)))
	})
	f.t.Cleanup(func() {
		defer release()
		defer disarm()
		if f.t.Failed() {
			f.printLogs()
		}
		require.NoError(f.t, f.down(compose.RemoveVolumes(true)))
	})
}

// replicas returns a service's containers.
func (f *fleet) replicas(service string) (replicas []*testcontainers.DockerContainer) {
	ctx := context.WithoutCancel(f.t.Context())
	labels := client.Filters{}.Add("label", "com.docker.compose.project="+f.name, "com.docker.compose.service="+service)
	found, err := f.docker.Client().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: labels})
	require.NoError(f.t, err)
	for _, summary := range found.Items {
		replica, err := f.docker.ContainerFromType(ctx, summary)
		require.NoError(f.t, err)
		replicas = append(replicas, replica)
	}
	return replicas
}

// destroy ends a container with SIGKILL and throws its disk away.
func (f *fleet) destroy(c *testcontainers.DockerContainer) {
	_, err := f.docker.Client().ContainerRemove(f.t.Context(), c.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	require.NoError(f.t, err)
}

// sq runs a command as "docker compose exec gateway sq" does.
func (f *fleet) sq(wantCode int, args ...string) string {
	f.t.Helper()
	return f.run("gateway", wantCode, append([]string{"sq"}, args...))
}

// run runs a command in a service's first container, and returns its output.
func (f *fleet) run(service string, wantCode int, command []string, options ...tcexec.ProcessOption) string {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	code, reader, err := f.replicas(service)[0].Exec(ctx, command, append(options, tcexec.Multiplexed())...)
	require.NoError(f.t, err)
	output, err := io.ReadAll(reader)
	require.NoError(f.t, err)
	require.Equal(f.t, wantCode, code, "%v: %s", command, output)
	return string(output)
}

func (f *fleet) printLogs() {
	for _, service := range append([]string{"mysql", "sample"}, services...) {
		for _, replica := range f.replicas(service) {
			if logs, err := replica.Logs(context.Background()); err == nil {
				f.t.Logf("%s %.12s:", service, replica.ID)
				_, _ = io.Copy(f.t.Output(), logs) // as much as there is
				logs.Close()
			}
		}
	}
}
