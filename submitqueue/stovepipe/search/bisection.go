package search

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// none is the index of a commit that does not exist.
const none = -1

// A bisection says where on trunk one target passes and fails, and which commits to
// build in order to find the one that broke it. It is worked out afresh for each plan.
// All of its numbers are indexes into commits.
type bisection struct {
	commits []Commit // oldest first
	target  planner.Target
	// retries confirm a failure. It may take more failures than that to blame the commit.
	retries, failuresToBlame int

	// green is the newest commit at which the target passed. Nothing before it matters.
	green int
	// firstFailed and lastFailed are the oldest and the newest commit after green with any
	// failure, and red is the newest whose failure is confirmed.
	firstFailed, lastFailed, red int
}

func (p *planning) bisect(target planner.Target) bisection {
	b := bisection{
		commits: p.Commits, target: target, retries: p.Retries, failuresToBlame: p.failuresToBlame,
		green: none, firstFailed: none, lastFailed: none, red: none,
	}
	for i, c := range slices.Backward(p.Commits) {
		if c.Passed(target) {
			b.green = i
			break
		}
		if c.Tallies[target].Failures > 0 {
			b.firstFailed, b.lastFailed = i, max(b.lastFailed, i)
		}
		if b.confirmed(i) {
			b.red = max(b.red, i)
		}
	}
	return b
}

func (b bisection) confirmed(i int) bool { return b.commits[i].Failed(b.target, b.retries) }

func (b bisection) blocked(i int) bool { return b.commits[i].Tallies[b.target].Blocked }

// continues reports whether the request that landed commit i also landed the next one.
func (b bisection) continues(i int) bool {
	return b.commits[i].Request != 0 && i+1 < len(b.commits) && b.commits[i+1].Request == b.commits[i].Request
}

// requestEnd returns the last commit of the request that landed commit i. For a commit
// that was pushed from outside, that is i itself.
func (b bisection) requestEnd(i int) int {
	for b.continues(i) {
		i++
	}
	return i
}

// changed reports whether any commit after from, up to and including to, affects the
// target. If from is none, there is nothing to compare with, so the answer is yes.
func (b bisection) changed(from, to int) bool {
	return from < to && (from == none || slices.ContainsFunc(b.commits[from+1:to+1], func(c Commit) bool { return c.affects(b.target) }))
}

// newestGreen returns the newest commit at which the target is green. That is green, or a
// later commit if nothing since has affected the target or failed.
func (b bisection) newestGreen() int {
	i := b.green
	for i != none && i+1 < len(b.commits) && i+1 != b.firstFailed && !b.changed(i, i+1) {
		i++
	}
	return i
}

// culprit returns the commit that broke the target, or none. Its parent must have passed,
// and both it and the last commit of its request must have proved failures. What an
// analyzer says is never enough to blame a commit.
func (b bisection) culprit() int {
	if b.green != none && b.firstFailed == b.green+1 && b.proved(b.firstFailed) && b.proved(b.requestEnd(b.firstFailed)) {
		return b.firstFailed
	}
	return none
}

// needs reports whether a build of commit i could still move green or name the culprit.
func (b bisection) needs(i int) bool {
	if i == b.green && b.red != none {
		return b.retryOrControl(b.firstFailed) == i || b.retryOrControl(b.requestEnd(b.firstFailed)) == i
	}
	return i > b.green && (b.red == none || i <= b.firstFailed || i == b.requestEnd(b.firstFailed) || i > b.red)
}

// newer returns the commits after red that are worth building, the more urgent first.
//
// One is the unconfirmed failure that has failed most often. If the newest failure were
// retried instead, a steady stream of commits would leave each one short of its retries.
// The other is head, if the target has changed since the newest commit with a result.
func (b bisection) newer(head int) (commits []int) {
	most := 0
	for i := b.lastFailed; i > max(b.green, b.red); i-- {
		if n := b.commits[i].Tallies[b.target].Failures; n > most && !b.blocked(i) {
			commits, most = []int{i}, n
		}
	}
	if b.changed(max(b.green, b.lastFailed), head) {
		commits = append(commits, head)
	}
	return commits
}

// midpoints returns up to n commits that divide the suspects evenly, none of them blocked.
//
// One failure is enough to narrow the search, and only the commit that it ends on is
// retried, after a control. If that passes after all, the search goes on among the newer commits.
//
// A request may break in one commit what it mends in the next. So the search is among
// whole requests, and goes inside one only when the failure of its last commit is confirmed.
func (b bisection) midpoints(n int) []int {
	if b.red == none {
		return nil
	}
	var ends, inside []int
	for i := b.green + 1; i < b.firstFailed; i++ {
		if !b.continues(i) {
			ends = append(ends, i)
		} else {
			inside = append(inside, i)
		}
	}
	var suspects []int
	switch end := b.requestEnd(b.firstFailed); {
	case len(ends) > 0:
		suspects = ends
	case !b.confirmed(end):
		suspects = []int{b.retryOrControl(end)}
	case len(inside) > 0:
		suspects = inside
	case !b.proved(b.firstFailed):
		suspects = []int{b.retryOrControl(b.firstFailed)}
	case !b.proved(end):
		suspects = []int{b.retryOrControl(end)}
	}
	suspects = b.likeliest(suspects)
	midpoints := make([]int, min(n, len(suspects)))
	for i := range midpoints {
		midpoints[i] = suspects[(i+1)*(len(suspects)+1)/(len(midpoints)+1)-1]
	}
	return midpoints
}

// likeliest returns the suspects that are not blocked. If the target has changed just
// before or just after some of them, it returns only those.
func (b bisection) likeliest(suspects []int) []int {
	var all, likely []int
	bounds := slices.Concat([]int{b.green}, suspects, []int{b.firstFailed})
	for n, i := range suspects {
		if b.blocked(i) {
			continue
		}
		if all = append(all, i); b.changed(bounds[n], bounds[n+2]) {
			likely = append(likely, i)
		}
	}
	if len(likely) > 0 {
		return likely
	}
	return all
}
