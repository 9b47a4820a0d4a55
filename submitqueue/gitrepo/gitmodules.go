package gitrepo

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A submodule is an entry of a commit's .gitmodules.
type submodule struct {
	name, path string
	// url is no longer relative.
	url string
	// commit is empty if the tree has no submodule at path.
	commit entity.SHA
	// skipped is set by "update = none", for which a clone leaves the directory empty.
	skipped bool
}

// submodulesOf reads the .gitmodules of a commit in the cache.
func (r *Repo) submodulesOf(ctx context.Context, commit entity.SHA) ([]submodule, error) {
	settings, err := r.readConfig(ctx, commit, ".gitmodules")
	if err != nil || len(settings) == 0 {
		return nil, err
	}
	// With -d, git lists directories and submodules.
	out, err := r.Git(ctx, "", "ls-tree", "-r", "-d", "-z", "--end-of-options", string(commit))
	if err != nil {
		return nil, err
	}
	links := map[string]entity.SHA{}
	for _, record := range Paths(out) {
		if rest, ok := strings.CutPrefix(record, "160000 commit "); ok {
			id, path, _ := strings.Cut(rest, "\t")
			links[path] = entity.SHA(id)
		}
	}
	var found []submodule
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, isURL := strings.CutSuffix(key, ".url")
		if name, ok := strings.CutPrefix(section, "submodule."); ok && isURL {
			path := settings[section+".path"]
			found = append(found, submodule{
				name: name, path: path, url: resolveURL(r.address.url, settings[key]),
				commit: links[path], skipped: settings[section+".update"] == "none",
			})
		}
	}
	return found, nil
}

// readConfig returns the settings in a commit's file that has the format of git's
// configuration. It returns none if there is no such file.
func (r *Repo) readConfig(ctx context.Context, commit entity.SHA, path string) (map[string]string, error) {
	texts, err := r.Texts(ctx, path, commit)
	if err != nil || texts == nil {
		return nil, err
	}
	out, err := r.run(ctx, command{dir: r.dir, env: r.inCache(r.localEnv), stdin: texts[0],
		args: []string{"config", "--no-includes", "--file=-", "--list", "-z"}})
	if f, ok := errors.AsType[*failure](err); ok && strings.Contains(f.message, "bad config line") && !errors.Is(err, disk.ErrFull) {
		return nil, badContent("%s is malformed: %s", path, strings.TrimSuffix(f.message, " in standard input"))
	}
	settings := map[string]string{}
	for _, record := range Paths(out) {
		key, value, _ := strings.Cut(record, "\n")
		settings[key] = value
	}
	return settings, err
}

// resolveURL resolves a submodule's URL against that of its parent, as git does.
func resolveURL(parent, url string) string {
	if !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../") {
		return url
	}
	parent, separator := strings.TrimRight(parent, "/"), "/"
	for {
		if rest, ok := strings.CutPrefix(url, "./"); ok {
			url = rest
		} else if rest, ok := strings.CutPrefix(url, "../"); !ok {
			return parent + separator + strings.TrimSuffix(url, "/")
		} else if url = rest; strings.Contains(parent, "/") {
			parent = parent[:strings.LastIndex(parent, "/")]
		} else if host, _, ok := strings.Cut(parent, ":"); ok {
			parent, separator = host, ":"
		}
	}
}
