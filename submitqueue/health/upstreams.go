package health

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/upstream"
)

var (
	forbiddenLimits = limits{0, time.Minute}
	// These count the wait that is still to come, too.
	rateLimitLimits = limits{0, 10 * time.Minute}
)

// upstreamReports yields what the live nodes said, in their last heartbeats, of their calls
// to forges and CIs. The gateway may make none of those calls itself.
func (f fleet) upstreamReports() iter.Seq2[member, upstream.Report] {
	return func(yield func(member, upstream.Report) bool) {
		for _, m := range f.members {
			for _, service := range m.Services {
				for _, report := range service.Upstreams {
					if m.Live() && !yield(m, report) {
						return
					}
				}
			}
		}
	}
}

// upstreamChecks returns a check for each forge and CI that a live node has called.
func (f fleet) upstreamChecks() (all []check) {
	services := map[string]bool{}
	for _, report := range f.upstreamReports() {
		services[report.Service] = true
	}
	for _, service := range slices.Sorted(maps.Keys(services)) {
		all = append(all, check{upstreamCheckName(service), service, func(f fleet) finding { return f.upstream(service) }})
	}
	return all
}

func upstreamCheckName(service string) string {
	return strings.ReplaceAll(strings.ToLower(service), " ", "_")
}

// upstream gives the gravest trouble of each kind, since every node that calls is likely to have the same.
func (f fleet) upstream(service string) finding {
	gravest := map[upstream.Kind]finding{}
	for m, report := range f.upstreamReports() {
		for _, t := range report.Troubles {
			if found := judgeTrouble(t); report.Service == service && found.verdict > gravest[t.Kind].verdict {
				found.reason = m.ID + ": " + found.reason
				gravest[t.Kind] = found
			}
		}
	}
	found := slices.SortedFunc(maps.Values(gravest), func(a, b finding) int { return cmp.Compare(a.reason, b.reason) })
	return worst(found, "it accepts the queue's calls")
}

func judgeTrouble(t upstream.Trouble) finding {
	cause, length := oneLine(t.Error), formatDuration(t.For)
	switch t.Kind {
	case upstream.Revoked:
		return finding{verdict: bad, reason: fmt.Sprintf("the credentials are refused (%s); replace them", cause)}
	case upstream.NoAccess:
		return finding{verdict: bad, reason: cause + "; give the App or the token access to that repository again, or correct its name"}
	case upstream.Forbidden:
		return finding{verdict: forbiddenLimits.judge(t.For), reason: fmt.Sprintf(
			"%s has been forbidden for %s (%s); this is no rate limit, so run sq doctor", oneLine(t.Call), length, cause)}
	case upstream.RateLimited:
		return finding{verdict: rateLimitLimits.judge(t.For + t.Wait), reason: fmt.Sprintf(
			"the rate limit is used up, and calls must wait %s more (%s)", formatDuration(t.Wait), cause)}
	}
	return finding{verdict: failingLimits.judge(t.For), reason: fmt.Sprintf("calls have been failing for %s (%s)", length, cause)}
}

// upstreamBehind returns the check of the forge or CI whose alarm is about the same error, or "".
func (f fleet) upstreamBehind(lastError string) string {
	for _, report := range f.upstreamReports() {
		for _, t := range report.Troubles {
			if judgeTrouble(t).alarms() && strings.Contains(lastError, oneLine(t.Error)) {
				return upstreamCheckName(report.Service)
			}
		}
	}
	return ""
}
