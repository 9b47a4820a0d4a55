package doctor

import (
	"net/url"
	"regexp"
)

// unauthenticated matches git's errors for an HTTP remote that wants credentials, or
// that refused the ones it was given.
var unauthenticated = regexp.MustCompile(`(?i)could not read (username|password)|authentication failed|(returned error:|HTTP) 401`)

// HowToAuthenticate says how to give the queue a token for a remote over HTTP.
func HowToAuthenticate(repo string) string {
	example := "https://USER:${GIT_TOKEN}@HOST/PATH"
	if u, err := url.Parse(repo); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
		example = u.Scheme + "://USER:${GIT_TOKEN}@" + u.Host + u.EscapedPath()
	}
	return "set the queue's repo to " + example + " with the account's name for USER, and put its token in the server's GIT_TOKEN variable;" +
		" or set up a git credential helper for the server's user"
}

// mendAccess returns the advice for a git command that failed: how to authenticate
// if that was the trouble, and otherwise the usual advice.
func (r *remote) mendAccess(err error, usual string) string {
	switch {
	case !unauthenticated.MatchString(err.Error()):
		return usual
	case r.parts.Git.Token != nil:
		return r.parts.TokenAdvice
	default:
		return "the remote wants a valid token: " + HowToAuthenticate(r.queue.Repo)
	}
}
