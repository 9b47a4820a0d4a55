package forge

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Names reads and writes the names of one repository's pull requests. It has the methods
// Parse and Change of a [Forge].
type Names struct {
	// Repository is the address of the repository's page, with no slash at its end.
	Repository *url.URL
	// Pages is what stands between that address and a pull request's number, such as "pull".
	Pages string
	// Scheme is that of the pinned URIs.
	Scheme string
	// Refs is where the forge keeps each pull request's head, such as "refs/pull".
	Refs string
	// Sign stands before a number. The default is "#", which is read in any case.
	Sign string
}

var (
	bareNumber    = regexp.MustCompile(`^[1-9]\d{0,8}$`)
	numberAndRest = regexp.MustCompile(`^([1-9]\d{0,8})(?:/(.*))?$`)
)

// Parse implements [Forge].
func (n Names) Parse(name string) (number int64, pinned entity.SHA, err error) {
	for _, sign := range []string{"#", n.Sign} {
		if digits := strings.TrimPrefix(name, sign); bareNumber.MatchString(digits) {
			number, err = strconv.ParseInt(digits, 10, 64)
			return number, "", err
		}
	}
	u, err := url.Parse(name)
	if err != nil || !slices.Contains([]string{n.Scheme, "https", "http"}, u.Scheme) {
		return 0, "", nil //nolint:nilerr // a branch's name need not be a URL
	}
	pages := "/" + n.Pages + "/"
	rest, ours := strings.CutPrefix(strings.ToLower(u.Path), strings.ToLower(n.Repository.Path)+pages)
	ours = ours && strings.EqualFold(u.Hostname(), n.Repository.Hostname())
	match := numberAndRest.FindStringSubmatch(rest)
	switch {
	case !ours && strings.Contains(u.Path, pages):
		return 0, "", entity.Errorf(entity.ErrInvalid, "%.300q is not in this queue's repository, %s", u.Redacted(), n.Repository)
	case !ours || match == nil:
		return 0, "", entity.Errorf(entity.ErrInvalid, "%.300q is not a pull request; give its number, its URL, or %s/<number>/<sha>", u.Redacted(), n.uriPrefix())
	case u.Scheme == n.Scheme:
		pinned = entity.SHA(match[2])
		if err := gitrepo.CheckSHA(pinned); err != nil {
			return 0, "", err
		}
	}
	number, err = strconv.ParseInt(match[1], 10, 64)
	return number, pinned, err
}

// Change implements [Forge].
func (n Names) Change(number int64, head entity.SHA) entity.Change {
	return entity.Change{
		URI:  fmt.Sprintf("%s/%d/%s", n.uriPrefix(), number, head),
		Name: fmt.Sprint(cmp.Or(n.Sign, "#"), number), Ref: fmt.Sprintf("%s/%d/head", n.Refs, number), Head: head,
		URL: n.Page(number),
	}
}

// Page returns the address of a pull request's page.
func (n Names) Page(number int64) string {
	return n.Repository.JoinPath(n.Pages, strconv.FormatInt(number, 10)).String()
}

func (n Names) uriPrefix() string {
	return fmt.Sprintf("%s://%s%s/%s", n.Scheme, strings.ToLower(strings.TrimSuffix(n.Repository.Host, ":"+n.Repository.Port())), n.Repository.EscapedPath(), n.Pages)
}
