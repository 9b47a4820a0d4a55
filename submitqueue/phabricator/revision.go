package phabricator

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const scheme = "phab://"

// The searches.
const (
	revisions = "differential.revision"
	diffs     = "differential.diff"
)

type revisionFields struct {
	AuthorPHID     string `json:"authorPHID"`
	RepositoryPHID string `json:"repositoryPHID"`
	// DiffPHID is that of the current diff.
	DiffPHID string `json:"diffPHID"`
	IsDraft  bool   `json:"isDraft"`
	Status   struct {
		Value string `json:"value"`
	} `json:"status"`
}

type diffFields struct {
	RevisionPHID string `json:"revisionPHID"`
	DateCreated  int64  `json:"dateCreated"`
	Refs         []ref  `json:"refs"`
}

type ref struct {
	Type       string `json:"type"`
	Name       string `json:"name"`
	Identifier string `json:"identifier"`
}

// ref returns the ref of that type. A diff that arc did not make has none.
func (d diffFields) ref(kind string) ref {
	for _, r := range d.Refs {
		if r.Type == kind {
			return r
		}
	}
	return ref{}
}

// A pin is a revision and one of its diffs, or 0 for the current one.
type pin struct{ revision, diff int64 }

func (p pin) name() string { return fmt.Sprint("D", p.revision) }

func (s *Site) uri(p pin) string {
	return fmt.Sprintf("%s%s/%s/%d", scheme, s.url.Host, p.name(), p.diff)
}

const number = `([1-9]\d{0,17})`

var (
	monogram = regexp.MustCompile(`^D` + number + `$`)
	pagePath = regexp.MustCompile(`^/D` + number + `(?:/|/new/?)?$`)
	pinPath  = regexp.MustCompile(`^/D` + number + `/` + number + `$`)
)

// pinOf returns what a change pins, if it is a revision.
func pinOf(c entity.Change) (pin, bool) {
	rest, ok := strings.CutPrefix(c.URI, scheme)
	_, path, _ := strings.Cut(rest, "/")
	p, _ := match(pinPath, "/"+path)
	return p, ok
}

func match(pattern *regexp.Regexp, text string) (p pin, ok bool) {
	numbers := pattern.FindStringSubmatch(text)
	if numbers == nil {
		return p, false
	}
	// The patterns admit only what can be parsed.
	p.revision, _ = strconv.ParseInt(numbers[1], 10, 64)
	if len(numbers) > 2 {
		p.diff, _ = strconv.ParseInt(numbers[2], 10, 64)
	}
	return p, true
}

// parse returns the zero pin for a name that is not meant as a revision.
func (s *Site) parse(name string) (pin, error) {
	if p, ok := match(monogram, name); ok || !strings.Contains(name, "://") || strings.HasPrefix(name, "git://") {
		return p, nil
	}
	switch u, err := url.Parse(name); {
	case err != nil:
	case !strings.EqualFold(u.Host, s.url.Host):
		if !strings.HasPrefix(name, scheme) && !pagePath.MatchString(u.Path) {
			return pin{}, nil
		}
	default:
		pattern, path := pinPath, u.Path
		if id := u.Query().Get("id"); id != "" {
			// The page of a revision shows an older diff under ?id=.
			path = strings.TrimSuffix(path, "/") + "/" + id
		} else if !strings.HasPrefix(name, scheme) {
			pattern = pagePath
		}
		if p, ok := match(pattern, path); ok {
			return p, nil
		}
	}
	return pin{}, entity.Errorf(entity.ErrInvalid,
		"%.300q is not a revision of this queue's Phabricator; write D123, %s/D123 or %s%s/D123/<diff>", name, s.url, scheme, s.url.Host)
}

type repositoryFields struct {
	RefRules struct {
		// Permanent has names, and patterns written as regexp(/.../). An older server has none.
		Permanent []string `json:"permanentRefRules"`
	} `json:"refRules"`
}

// repository returns the queue's repository. It asks only once.
func (s *Site) repository(ctx context.Context) (*object[repositoryFields], error) {
	if known := s.knownRepository.Load(); known != nil {
		return known, nil
	}
	for _, constraint := range []string{"callsigns", "shortNames"} {
		found, err := search[repositoryFields](ctx, s, "diffusion.repository", constraint, []string{s.config.Repository})
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			s.knownRepository.Store(&found[0])
			return &found[0], nil
		}
	}
	return nil, errs.Outage(fmt.Errorf(
		"%s shows the token no repository with the callsign or short name %q; correct phabricator.repository, or its view policy", s.url, s.config.Repository))
}
