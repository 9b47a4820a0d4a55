package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// imageUser is the id of the image's user and group.
const imageUser = 10001

var secrets = map[string]map[string]string{
	"database": {"password": "a pass/word"},
	"tokens":   {"admin": token},
	"builds":   {"npm": "for-builds"},
}

func TestTheRenderedContainersLandAChange(t *testing.T) {
	if os.Getuid() != 0 {
		require.Empty(t, os.Getenv("CI"))
		t.Skip("run make e2e as root to run this test, which gives files to the pods' user")
	}
	newFleet(t).buildImage()

	t.Run("fleet", func(t *testing.T) {
		c := newCluster(t, "fleet.yaml")
		database := c.run("--network-alias", "mysql", "--tmpfs", "/var/lib/mysql", "--env", "MYSQL_DATABASE=sq", "--env", "MYSQL_USER=sq",
			"--env", "MYSQL_PASSWORD="+secrets["database"]["password"], "--env", "MYSQL_RANDOM_ROOT_PASSWORD=yes", cmp.Or(os.Getenv("SQ_MYSQL_IMAGE"), "mysql:9.7"))
		require.Eventually(t, func() bool {
			return exec.Command("docker", "exec", database, "mysqladmin", "ping", "--host=127.0.0.1").Run() == nil
		}, patience, 500*time.Millisecond)
		require.Equal(t, "0", docker(t, "wait", c.start("sq-migrate").id))

		gateway := c.start("sq-gateway")
		c.awaitReady(gateway, c.start("sq-orchestrator"), c.start("sq-runway"), c.start("sq-stovepipe"))
		c.land(gateway)
	})

	t.Run("single", func(t *testing.T) {
		c := newCluster(t, "single.yaml")
		server := c.start("sq-server")
		c.awaitReady(server)
		c.land(server)

		docker(t, "stop", server.id)
		server = c.start("sq-server")
		c.awaitReady(server)
		assert.Contains(t, c.sq(server, "status", "main/1"), "landed")
	})
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "docker %v:\n%s%s", args, out, &stderr)
	return strings.TrimSpace(string(out))
}

// A cluster runs rendered pods as a kubelet would, on a Docker network of its own.
type cluster struct {
	t       *testing.T
	objects objects
	network string
	remote  *gittest.Remote
	// claims has the directory of each persistent volume.
	claims map[string]string
}

// A pod is a running container, and the template that it was made from.
type pod struct {
	id   string
	spec core.Container
}

func newCluster(t *testing.T, values string) *cluster {
	c := &cluster{t: t, objects: mustRender(t, values), network: "sq-chart-" + strings.ToLower(rand.Text()[:8]), remote: gittest.NewRemote(t)}
	c.remote.Write("change", gittest.Files{"change": "1"})
	require.NoError(t, filepath.WalkDir(c.remote.Dir, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, imageUser, imageUser))
	}))
	c.claims = map[string]string{"remote": c.remote.Dir, "data": c.emptyDir(imageUser)}
	docker(t, "network", "create", c.network)
	t.Cleanup(func() { docker(t, "network", "rm", c.network) })
	return c
}

// run starts a container that is removed when the test ends.
func (c *cluster) run(args ...string) (id string) {
	id = docker(c.t, append([]string{"run", "--detach", "--network", c.network}, args...)...)
	c.t.Cleanup(func() {
		if c.t.Failed() {
			logs, _ := exec.Command("docker", "logs", id).CombinedOutput() // as much as there is
			c.t.Logf("%v:\n%s", args, logs)
		}
		docker(c.t, "rm", "--force", "--volumes", id)
	})
	return id
}

// start runs a workload's pod. Docker's default seccomp profile is Kubernetes' RuntimeDefault.
func (c *cluster) start(workload string) pod {
	spec := c.objects.pods()[workload].Spec
	container, identity := spec.Containers[0], spec.SecurityContext
	require.Equal(c.t, core.SeccompProfileTypeRuntimeDefault, identity.SeccompProfile.Type)
	args := []string{
		fmt.Sprintf("--user=%d:%d", *identity.RunAsUser, *identity.RunAsGroup),
		fmt.Sprintf("--read-only=%t", *container.SecurityContext.ReadOnlyRootFilesystem),
		fmt.Sprintf("--security-opt=no-new-privileges=%t", !*container.SecurityContext.AllowPrivilegeEscalation),
	}
	for _, capability := range container.SecurityContext.Capabilities.Drop {
		args = append(args, "--cap-drop="+string(capability))
	}
	for _, variable := range container.Env {
		args = append(args, "--env="+variable.Name+"="+variable.Value)
	}
	for _, port := range container.Ports {
		args = append(args, fmt.Sprintf("--publish=127.0.0.1::%d", port.ContainerPort))
	}
	dirs := map[string]string{"data": c.claims["data"]} // unless a volume has the name, it is a StatefulSet's claim
	for _, volume := range spec.Volumes {
		dirs[volume.Name] = c.provide(volume, int(*identity.FSGroup))
	}
	for _, mount := range container.VolumeMounts {
		args = append(args, fmt.Sprintf("--mount=type=bind,source=%s,target=%s,readonly=%t", dirs[mount.Name], mount.MountPath, mount.ReadOnly))
	}
	return pod{c.run(slices.Concat(args, []string{container.Image}, container.Args)...), container}
}

// provide returns a directory with a volume's content.
func (c *cluster) provide(volume core.Volume, group int) string {
	switch {
	case volume.ConfigMap != nil:
		return c.project(c.objects["ConfigMap/"+volume.ConfigMap.Name].(*core.ConfigMap).Data, 0o644, group)
	case volume.Secret != nil:
		return c.project(secrets[volume.Secret.SecretName], fs.FileMode(*volume.Secret.DefaultMode), group)
	case volume.PersistentVolumeClaim != nil:
		return c.claims[volume.PersistentVolumeClaim.ClaimName]
	}
	require.NotNil(c.t, volume.EmptyDir)
	return c.emptyDir(group)
}

// emptyDir belongs to root and to the pod's group, as Kubernetes has it.
func (c *cluster) emptyDir(group int) string {
	dir := c.t.TempDir()
	require.NoError(c.t, os.Chown(dir, 0, group))
	require.NoError(c.t, os.Chmod(dir, fs.ModeSetgid|0o775))
	return dir
}

// project lays files out as Kubernetes does, with each behind two symbolic links.
func (c *cluster) project(files map[string]string, mode fs.FileMode, group int) string {
	dir := c.emptyDir(group)
	require.NoError(c.t, os.Mkdir(filepath.Join(dir, "..version"), 0o755))
	require.NoError(c.t, os.Symlink("..version", filepath.Join(dir, "..data")))
	for name, text := range files {
		require.NoError(c.t, os.WriteFile(filepath.Join(dir, "..version", name), []byte(text), mode))
		require.NoError(c.t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	return dir
}

// awaitReady waits until each pod passes all its probes.
func (c *cluster) awaitReady(pods ...pod) {
	for _, p := range pods {
		address := docker(c.t, "port", p.id, fmt.Sprint(p.spec.Ports[0].ContainerPort))
		for _, probe := range []*core.Probe{p.spec.StartupProbe, p.spec.LivenessProbe, p.spec.ReadinessProbe} {
			require.Equal(c.t, p.spec.Ports[0].Name, probe.HTTPGet.Port.String())
			require.EventuallyWithT(c.t, func(t *assert.CollectT) {
				response, err := http.Get("http://" + address + probe.HTTPGet.Path)
				require.NoError(t, err)
				defer response.Body.Close()
				assert.Equal(t, http.StatusOK, response.StatusCode)
			}, patience, 200*time.Millisecond)
		}
	}
}

// sq runs a command in a pod, as "kubectl exec" does.
func (c *cluster) sq(p pod, args ...string) string {
	return docker(c.t, append([]string{"exec", "--env", "SQ_TOKEN=" + token, p.id, "sq"}, args...)...)
}

func (c *cluster) land(gateway pod) {
	c.sq(gateway, "land", "change", "--wait")
	assert.Equal(c.t, "1", docker(c.t, "exec", gateway.id, "git", "-C", "/remote", "show", "main:change"))
	c.sq(gateway, "audit")
	c.sq(gateway, "health")
}
