package gitrepo

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// tokenUser goes with a token. Forges accept any name, and GitHub asks for this one.
const tokenUser = "x-access-token"

// An address is a remote's URL with its credentials taken out.
type address struct {
	url        string
	host, path string
	// site is the scheme, host and port that may be given user and password.
	site           string
	user, password string
	// name is the [entity.Destination]'s Repository.
	name string
	// head is the remote's default branch, as it was last seen.
	head *atomic.Pointer[defaultBranch]
}

// parseAddress reads the three forms that git does: a URL, host:path and a path.
func parseAddress(raw string) (address, error) {
	a := address{url: raw, head: new(atomic.Pointer[defaultBranch])}
	var port string
	host, path, hasColon := strings.Cut(raw, ":")
	switch {
	case raw == "":
		return a, errors.New("the repository needs a URL or a path")
	case strings.Contains(raw, "://"):
		u, err := url.Parse(raw)
		if err != nil {
			// The parser's error quotes the URL, password and all.
			return a, errors.New("the repository's URL is malformed; percent-encode any special character in its password")
		}
		a.host, a.path = u.Hostname(), u.Path
		if usual := map[string]string{"http": "80", "https": "443", "ssh": "22"}[u.Scheme]; u.Port() != "" && u.Port() != usual {
			port = ":" + u.Port()
		}
		if u.Scheme == "http" || u.Scheme == "https" {
			a.site, a.user = u.Scheme+"://"+u.Host, u.User.Username()
			a.password, _ = u.User.Password()
			u.User = nil
		} else if u.User != nil {
			u.User = url.User(u.User.Username())
		}
		if strings.Contains(raw, "@") {
			a.url = u.String()
		}
	case hasColon && !strings.Contains(host, "/"):
		a.host, a.path = host[strings.LastIndex(host, "@")+1:], path
	default:
		// Git runs in the cache, where a relative path would mean something else.
		abs, err := filepath.Abs(raw)
		if err != nil {
			return a, err
		}
		a.url, a.path = abs, abs
	}
	if a.name = strings.ToLower(a.host + port + "/" + TrimPath(a.path)); a.host == "" {
		a.name = realPath(a.path)
	}
	a.host, a.path = strings.ToLower(a.host), TrimPath(a.path)
	a.name = strings.ToValidUTF8(a.name, "\uFFFD")
	return a, nil
}

// realPath makes the spellings of a repository on this machine equal.
func realPath(path string) string {
	for _, suffix := range []string{"", ".git"} {
		if resolved, err := filepath.EvalSymlinks(path + suffix); err == nil {
			path = resolved
			break
		}
	}
	return strings.TrimSuffix(filepath.Clean(path), "/.git")
}

// TrimPath drops the parts of a repository's path that make no difference.
func TrimPath(path string) string {
	return strings.Trim(strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"), "/")
}
