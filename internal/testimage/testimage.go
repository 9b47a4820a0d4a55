// Package testimage makes a small container image from this machine's own programs, so that tests
// need no registry.
package testimage

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Import gives Docker an image that lasts until the test ends, and returns its name. The image
// has sh and those programs, in /bin. Without Docker the test is skipped, or fails if CI is set.
func Import(t testing.TB, programs ...string) string {
	t.Helper()
	if said, err := exec.CommandContext(t.Context(), "docker", "info").CombinedOutput(); err != nil {
		require.Empty(t, os.Getenv("CI"), "Docker does not work: %v\n%s", err, said)
		t.Skip("install and start Docker to run this test")
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	add := func(name, from string) {
		data, err := os.ReadFile(from)
		require.NoError(t, err)
		require.NoError(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}))
		_, err = files.Write(data)
		require.NoError(t, err)
	}
	var libraries []string
	for _, program := range append(programs, "sh") {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		add("bin/"+program, path)
		needs, err := exec.CommandContext(t.Context(), "ldd", path).Output()
		require.NoError(t, err, "ldd %s", path)
		libraries = append(libraries, regexp.MustCompile(`/\S+`).FindAllString(string(needs), -1)...)
	}
	slices.Sort(libraries)
	for _, path := range slices.Compact(libraries) {
		add(path[1:], path)
	}
	// A name of its own in the content gives the image an id that no other test's has.
	unique := strings.ToLower(rand.Text())
	require.NoError(t, files.WriteHeader(&tar.Header{Name: unique, Mode: 0o644}))
	require.NoError(t, files.Close())

	image := "localhost/sq-test:" + unique
	load := exec.CommandContext(t.Context(), "docker", "import", "--change", "ENV PATH=/bin", "-", image)
	load.Stdin = &archive
	said, err := load.CombinedOutput()
	require.NoError(t, err, "%s", said)
	t.Cleanup(func() {
		// This fails if the test has left a container of the image behind.
		said, err := exec.Command("docker", "rmi", image).CombinedOutput() //nolint:noctx // the test's context has ended
		require.NoError(t, err, "%s", said)
	})
	return image
}

// Containers lists the ids of the image's containers, running or not.
func Containers(t testing.TB, image string) []string {
	t.Helper()
	ids, err := exec.CommandContext(t.Context(), "docker", "ps", "--all", "--quiet", "--filter", "ancestor="+image).Output()
	require.NoError(t, err)
	return strings.Fields(string(ids))
}

// Missing returns the name of an image whose registry, a server of the test's own, has nothing.
func Missing(t testing.TB) string {
	registry := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(registry.Close)
	return registry.Listener.Addr().String() + "/missing:1"
}
