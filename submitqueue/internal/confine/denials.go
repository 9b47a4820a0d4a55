package confine

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxDenials = 30
	// tailBytes is how much of the end of the output is searched for complaints.
	tailBytes = 64 << 10
)

var (
	complaint    = regexp.MustCompile(`(?i)permission denied|EACCES|AccessDenied`)
	absolutePath = regexp.MustCompile(`(?:^|[\s'"‘(=])(/[^\s'"’:,;()]+)`)
	// quotedPath may have spaces in it.
	quotedPath = regexp.MustCompile(`(?:^|[\s(=])['"‘](/[^'"’]+)['"’]`)
	// optional matches the files that Python and Java try to write, and do without.
	optional = regexp.MustCompile(`/__pycache__(/|$)|^/tmp/hsperfdata_|^/proc/\d+/coredump_filter$`)
)

// denials collects what a sandbox denied. Landlock reports only to the audit log, so a denied
// file is known either from tracing or from the command's own complaint about it.
type denials struct {
	view *view

	mu       sync.Mutex
	recorded []string
	// paths are those that recorded mentions.
	paths []string
	tail  []byte
}

// record notes that the command could not do something to a path or an address.
func (d *denials) record(action, object, advice string) {
	if optional.MatchString(object) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if text := fmt.Sprintf("%s %q (%s)", action, object, advice); len(d.recorded) < maxDenials && !slices.Contains(d.recorded, text) {
		d.recorded, d.paths = append(d.recorded, text), append(d.paths, object)
	}
}

const (
	needsRead  = "needs sandbox.read"
	needsWrite = "needs sandbox.write"
)

// recordWrite notes that the command could not write to a file that exists.
func (d *denials) recordWrite(path string) {
	if path == "/dev/ptmx" || path == "/dev/pts/ptmx" {
		d.record("open a pseudo-terminal with", path, "needs /dev/ptmx and /dev/pts in sandbox.write")
	} else {
		d.record("write", path, needsWrite)
	}
}

// recordCreation notes that the command could not make a file. It names the nearest directory that
// exists, because sandbox.write takes no other, and because a new file's name is often random.
func (d *denials) recordCreation(path string) {
	if optional.MatchString(path) {
		return
	}
	dir := filepath.Dir(path)
	for !exists(dir) && dir != "/" {
		dir = filepath.Dir(dir)
	}
	switch {
	case slices.ContainsFunc(RealPaths(dir), d.view.canWrite):
	case dir == "/tmp" || dir == "/var/tmp":
		d.record("write", dir, "have it use $TMPDIR, or give the build an image")
	default:
		d.record("write", dir, needsWrite)
	}
}

// Write takes the command's output.
func (d *denials) Write(output []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tail = append(d.tail, output...)
	if len(d.tail) > 2*tailBytes {
		d.tail = d.tail[:copy(d.tail, d.tail[len(d.tail)-tailBytes:])]
	}
	return len(output), nil
}

// Complained reports whether the command's output speaks of a permission that was denied.
func (d *denials) Complained() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return complaint.Match(d.tail)
}

// Denials describes each thing that the command was denied, and the setting that would allow it.
func (d *denials) Denials() []string {
	d.mu.Lock()
	output, known := string(d.tail), slices.Clone(d.paths)
	d.mu.Unlock()
	for line := range strings.Lines(output) {
		if !complaint.MatchString(line) {
			continue
		}
		// The first path in a line is often the program's own.
		matches := quotedPath.FindAllStringSubmatch(line, -1)
		if len(matches) == 0 {
			matches = absolutePath.FindAllStringSubmatch(line, -1)
		}
		if len(matches) > 0 {
			d.recordComplaint(filepath.Clean(matches[len(matches)-1][1]), known)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.recorded)
}

func (d *denials) recordComplaint(path string, known []string) {
	resolved := RealPaths(path)
	if len(resolved) > 0 {
		path = resolved[0]
	}
	switch {
	case d.view.canWrite(path) || slices.Contains(known, path):
	case len(resolved) == 0:
		d.recordCreation(path)
	case !d.view.canRead(path):
		d.record("open", path, needsRead+", or sandbox.write to change it")
	default:
		d.recordWrite(path)
	}
}
