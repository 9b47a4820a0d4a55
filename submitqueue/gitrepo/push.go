package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// An Update sets a ref of the remote to a commit, or deletes it if To is empty.
type Update struct {
	Ref string
	// From is where [Repo.Swap] requires the ref to be. Empty means absent.
	From, To entity.SHA
}

// A Rejection is a push that was turned down, and would be again.
type Rejection struct {
	// Stale is set if the cause is a ref that was not where it was expected.
	Stale bool
	// Sent is set if the remote received the push before it refused. An HTTP client
	// repeats a request whose connection drops, so the remote may have accepted it before.
	Sent bool
	// Doubtful is set if the same words may come from a temporary fault. For example,
	// a hook that prints "try again later" may only be quoting a commit's subject,
	// and a server under maintenance may deny access to everyone.
	Doubtful bool
	// MaxRefs is set if the remote says that a push may update only so many refs.
	MaxRefs int
	// Words is the remote's message, on one line.
	Words string
}

func (r *Rejection) Error() string { return "the remote refused the push: " + r.Words }

// Swap makes all of the updates, if each ref is at its From, or else none. Any
// error but a [*Rejection] leaves the outcome in doubt.
func (r *Repo) Swap(ctx context.Context, updates ...Update) error {
	options := []string{"--atomic"}
	for _, u := range updates {
		options = append(options, fmt.Sprintf("--force-with-lease=%s:%s", u.Ref, u.From))
	}
	return r.push(ctx, options, updates)
}

// Force makes as many of the updates as it can, wherever the refs are. If the remote limits
// how many refs one push may update, it makes several pushes.
func (r *Repo) Force(ctx context.Context, updates ...Update) error {
	err := r.push(ctx, []string{"--force"}, updates)
	rejection, ok := errors.AsType[*Rejection](err)
	if !ok || rejection.MaxRefs == 0 || rejection.MaxRefs >= len(updates) {
		return err
	}
	var rejected error
	for some := range slices.Chunk(updates, rejection.MaxRefs) {
		err := r.Force(ctx, some...)
		if _, ok := errors.AsType[*Rejection](err); ok {
			rejected = err
		} else if err != nil {
			return err
		}
	}
	return rejected
}

// PushCandidate points the branch of a build at a commit, wherever it was.
func (r *Repo) PushCandidate(ctx context.Context, u Update) error {
	options := []string{"--force"}
	if r.pushOption != "" {
		options = append(options, "--push-option="+r.pushOption)
	}
	return r.push(ctx, options, []Update{u})
}

func (r *Repo) push(ctx context.Context, options []string, updates []Update) error {
	args := slices.Concat([]string{"push", "--porcelain", "--progress"}, options, []string{"--end-of-options", remoteName})
	for _, u := range updates {
		if !validRef(u.Ref) {
			return entity.Errorf(entity.ErrInvalid, "%q is not a valid ref name", u.Ref)
		}
		args = append(args, string(u.To)+":"+u.Ref)
	}
	out, err := r.network(ctx, command{args: args})
	if slices.ContainsFunc(updates, func(u Update) bool { return u.Ref == r.KnownTrunkRef() }) {
		r.origin.outdate()
	}
	if f, ok := errors.AsType[*failure](err); ok {
		words, rejection := classifyPushFailure(out, f.message)
		if rejection != nil {
			return rejection
		}
		r.resetMemo()
		return r.outage(&failure{verb: f.verb, status: f.status, message: words})
	}
	return err
}

// Git's protocol has no error codes, so a failed push is classified by its message.
var (
	refusedRef = regexp.MustCompile(`(?m)^!\t.*\t\[remote rejected\] \((.*)\)$`)
	raced      = regexp.MustCompile(`is at \w+ but expected|reference already exists|incorrect old value|unable to resolve reference`)
	permanent  = regexp.MustCompile(`exists; cannot create|insufficient permission|fsck error|exceeds maximum allowed size|File name too long`)
	temporary  = regexp.MustCompile(`(?i)cannot lock ref|failed to (lock|update ref)|unpacker error|unable to migrate|missing necessary objects|` +
		`transaction failed|internal (server )?error|internal api|error in commit_refs|\(fail(ed|ure)\)|` +
		`temporarily|try again later|timed out|service unavailable|rate limit|no space left`)
	// GitHub looks for changes to workflows, which can take too long in a large repository.
	undecided = regexp.MustCompile(`(?i)unable to determine if workflow can be created`)
	refLimit  = regexp.MustCompile(`(?i)can ?not update more than (\d{1,6}) branch`)
	denied    = regexp.MustCompile(`(?i)does not support --atomic|returned error: 40[13]|HTTP 40[13]|authentication failed|could not read (username|password)|` +
		`permission to .* denied|access denied|not allowed to (push|upload)|service not enabled|read.only|write access .* not granted`)
)

// classifyPushFailure reads a failed push's report and standard error. It returns the
// remote's message. The Rejection is nil if the fault is temporary or the outcome is unknown.
func classifyPushFailure(report, words string) (string, *Rejection) {
	var reasons []string
	for _, match := range refusedRef.FindAllStringSubmatch(report, -1) {
		if reason := "(" + match[1] + ")"; !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	sent := len(reasons) > 0
	if len(reasons) > 1 {
		// In an atomic push, the other refs only report that one of them failed.
		reasons = slices.DeleteFunc(reasons, func(reason string) bool { return strings.HasPrefix(reason, "(atomic ") })
	}
	words = strings.TrimSpace(words + " " + strings.Join(reasons, " "))
	rejection := &Rejection{Sent: sent, Words: truncate(words)}
	if match := refLimit.FindStringSubmatch(words); match != nil {
		rejection.MaxRefs, _ = strconv.Atoi(match[1]) // The pattern admits only a number.
	}
	switch {
	case strings.Contains(report, "\t[rejected] (stale info)"), sent && raced.MatchString(words):
		rejection.Stale = true
	case sent && permanent.MatchString(words):
	case undecided.MatchString(words):
		rejection.Doubtful = true
	case slices.ContainsFunc(reasons, func(reason string) bool { return strings.HasSuffix(reason, "hook declined)") }):
		rejection.Doubtful = temporary.MatchString(words)
	case temporary.MatchString(words), !sent && !denied.MatchString(words):
		return words, nil
	case !sent:
		rejection.Doubtful = !strings.Contains(words, "--atomic")
	}
	return words, rejection
}
