package gitrepo

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// tokenUser is the user name that is sent with a token. Forges accept any name, and GitHub asks for this one.
const tokenUser = "x-access-token"

// A Location says which repository a git URL names. It holds no credentials.
type Location struct {
	// Scheme is "ssh" for the form host:path, and empty for a plain path.
	Scheme string
	// Host is in lower case, and is empty for a repository on this machine. Port is
	// empty unless the URL has one.
	Host, Port string
	// Path has no ".git" at its end, and no slash at either end.
	Path string
	// Name is the same for the usual spellings of one repository. It is the Repository
	// of an [entity.Destination].
	Name string
}

// ParseURL reads the three forms that git does: a URL, host:path and a path. A relative
// path starts from the working directory.
func ParseURL(raw string) (Location, error) {
	a, err := parseAddress(raw)
	return a.Location, err
}

// An address is a remote's URL, split from its credentials.
type address struct {
	Location
	url string
	// site is the scheme, host and port to which user and password may be sent.
	site           string
	user, password string
	// defaultBranch is the branch that the remote's HEAD named when it was last read.
	defaultBranch *atomic.Pointer[defaultBranch]
}

func parseAddress(raw string) (address, error) {
	a := address{url: raw, defaultBranch: new(atomic.Pointer[defaultBranch])}
	var unusualPort string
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
		a.Location = Location{Scheme: u.Scheme, Host: u.Hostname(), Port: u.Port(), Path: u.Path}
		if usual := map[string]string{"http": "80", "https": "443", "ssh": "22"}[u.Scheme]; a.Port != "" && a.Port != usual {
			unusualPort = ":" + a.Port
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
		a.Location = Location{Scheme: "ssh", Host: host[strings.LastIndex(host, "@")+1:], Path: path}
	default:
		// Git runs in the cache, where a relative path would mean something else.
		abs, err := filepath.Abs(raw)
		if err != nil {
			return a, err
		}
		a.url, a.Path = abs, abs
	}
	if a.Name = strings.ToLower(a.Host + unusualPort + "/" + trimPath(a.Path)); a.Host == "" {
		a.Name = realPath(a.Path)
	}
	a.Host, a.Path = strings.ToLower(a.Host), trimPath(a.Path)
	a.Name = strings.ToValidUTF8(a.Name, "\uFFFD")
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

// trimPath drops the parts of a repository's path that make no difference.
func trimPath(path string) string {
	return strings.Trim(strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"), "/")
}
