package pullrequest

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// judgeTry returns the objections to a try. It lands nothing, so the rules of review do not
// apply. But its build may have the repository's secrets, so a fork still needs an approval of
// its head.
func (v *Validator) judgeTry(ctx context.Context, seen *reading, s Subject) (objections []validator.Objection, _ error) {
	for _, s.Change = range s.Request.Changes {
		number := v.target.NumberOf(s.Change)
		if number == 0 {
			continue
		}
		s.Pull, s.lacks = seen.pulls[number], new(lacks)
		reason, err := seen.objectToTry(ctx, s, number)
		if err != nil {
			return nil, err
		}
		o := validator.Objection{Request: s.Request.ID, Change: s.Change}
		if awaited := s.lacks.String(); reason == "" && awaited != "" {
			reason, o.Waits = "is from a fork, and waits for "+awaited, true
		}
		if o.Reason = "pull request " + s.Change.Name + " " + reason; reason != "" {
			objections = append(objections, o)
		}
	}
	return objections, nil
}

// objectToTry is like a [Rule], for the pull request with that number.
func (seen *reading) objectToTry(ctx context.Context, s Subject, number int64) (string, error) {
	if s.Pull.Number == 0 {
		return "no longer exists", seen.refused[number]
	}
	for _, rule := range []Rule{Open, SameHead, AskerMayWrite} {
		if reason, err := rule(ctx, s); reason != "" || err != nil {
			return reason, err
		}
	}
	switch standing := seen.standings[number]; {
	case !isFork(s.Pull):
	case seen.unreadable != nil:
		s.WaitFor("its reviews to be read: " + seen.unreadable.Error())
	case standing.Head != s.Change.Head:
		s.WaitFor("the forge to show the reviews of " + s.Change.Head.Short())
	default:
		s.Standing = &standing
		return s.needApprovals(1, true, s.isTrusted), nil
	}
	return "", nil
}
