// Command dist writes the release archives and their checksums. "make dist" runs
// it from the module's root:
//
//	dist DIR VERSION OS/ARCH...
//
// The same source and the same Go give the same bytes, on any machine.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

const versionSymbol = "github.com/submitqueue/submitqueue/platform/version.stamped"

// copied are the patterns of the files that an archive takes from the source.
var copied = []string{
	"LICENSE", "README.md", "CHANGELOG.md", "docs/*.*", "docs/*/*.*",
	"deploy/monitoring/alerts.yml", "deploy/monitoring/dashboard.json", "deploy/systemd/sq.service",
}

// printed are the files that sq prints, and the arguments that make it.
var printed = map[string]string{
	"completions/sq.bash": "completion bash",
	"completions/sq.fish": "completion fish",
	"completions/_sq":     "completion zsh",
	"sq.schema.json":      "schema",
}

var (
	versionForm  = regexp.MustCompile(`^\w[\w.+-]*$`)
	platformForm = regexp.MustCompile(`^(linux|darwin)/\w+$`)
)

func main() {
	if err := release(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: dist DIR VERSION OS/ARCH [OS/ARCH...]")
	}
	dir, version, platforms := args[0], args[1], args[2:]
	if !versionForm.MatchString(version) {
		return fmt.Errorf("the version is part of a file's name, so it must look like v1.2.0, not %q", version)
	}
	for _, platform := range platforms {
		if !platformForm.MatchString(platform) {
			return fmt.Errorf("a platform is linux or darwin and an architecture, such as linux/amd64, not %q", platform)
		}
	}
	scratch, err := os.MkdirTemp("", "sq-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	contents, err := sharedFiles(scratch, version)
	if err != nil {
		return err
	}
	if err := clean(dir); err != nil {
		return err
	}

	var checksums bytes.Buffer
	for _, platform := range platforms {
		binary, err := build(scratch, version, platform)
		if err != nil {
			return err
		}
		if contents[executable], err = os.ReadFile(binary); err != nil {
			return err
		}
		name := "sq_" + version + "_" + strings.ReplaceAll(platform, "/", "_")
		archive, err := pack(name, contents)
		if err != nil {
			return err
		}
		name += ".tar.gz"
		if err := os.WriteFile(filepath.Join(dir, name), archive, 0o666); err != nil {
			return err
		}
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(dir, name))
	}
	return os.WriteFile(filepath.Join(dir, "checksums.txt"), checksums.Bytes(), 0o666)
}

// clean removes an earlier release, and leaves whatever else is in dir.
func clean(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); name == "checksums.txt" || strings.HasPrefix(name, "sq_") && strings.HasSuffix(name, ".tar.gz") {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// sharedFiles returns what is the same in every archive.
func sharedFiles(scratch, version string) (files, error) {
	contents := files{}
	for _, pattern := range copied {
		names, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if strings.HasPrefix(filepath.Base(name), ".") {
				continue // an editor's, or the Finder's
			}
			if contents[name], err = os.ReadFile(name); err != nil {
				return nil, err
			}
		}
	}
	sq, err := build(scratch, version, runtime.GOOS+"/"+runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	for name, args := range printed {
		if contents[name], err = exec.Command(sq, strings.Fields(args)...).Output(); err != nil {
			return nil, fmt.Errorf("sq %s: %w", args, err)
		}
	}
	return contents, nil
}

// build returns the path of sq for a platform. It ignores the workspace, so the
// dependencies are those that "go install" would choose.
func build(scratch, version, platform string) (string, error) {
	system, arch, _ := strings.Cut(platform, "/")
	binary := filepath.Join(scratch, system+"-"+arch, executable)
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X "+versionSymbol+"="+version, "-o", binary, "./cmd/sq")
	cmd.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("build for %s: %w", platform, err)
	}
	return binary, nil
}
