package git

import (
	"net/url"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

const scheme = "git://"

// formatURI returns the one spelling of a pinned change. A path means nothing on
// another machine, so a local remote goes unnamed.
func (p *Provider) formatURI(ref string, head entity.SHA) string {
	var repo string
	if host, path := p.repo.Identity(); host != "" {
		if strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
		repo = host + (&url.URL{Path: "/" + path}).EscapedPath()
	}
	return scheme + repo + "/" + url.PathEscape(ref) + "/" + string(head)
}

// parseURI reads what follows the scheme.
func (p *Provider) parseURI(rest string) (ref string, head entity.SHA, err error) {
	parts := strings.Split(rest, "/")
	n := len(parts) - 2
	if n > 0 {
		ref, err = url.PathUnescape(parts[n])
	}
	if n <= 0 || err != nil {
		return "", "", entity.Errorf(entity.ErrInvalid, "%.300q is malformed; write git://host/repo/<escaped ref>/<sha> or git:///<escaped ref>/<sha>", scheme+rest)
	}
	if repo := strings.Join(parts[:n], "/"); repo != "" && !p.isOurs(repo) {
		return "", "", entity.Errorf(entity.ErrInvalid, "%.300q is not this queue's repository; if part of that is the ref, write its slashes as %%2F", repo)
	}
	head = entity.SHA(strings.ToLower(parts[n+1]))
	return ref, head, gitrepo.CheckSHA(head)
}

func (p *Provider) isOurs(repo string) bool {
	named, err := gitrepo.ParseURL(scheme + repo)
	host, path := p.repo.Identity()
	return err == nil && named.Host == host && named.Path == path
}
