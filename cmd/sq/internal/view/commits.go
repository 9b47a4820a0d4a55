package view

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// destination says where a request is to land, or is "" if that is not known.
func destination(r *pb.Request) string {
	if r.GetBranch() == "" {
		return safetext.Line(r.GetRepository())
	}
	return joined(" of ", "branch "+r.GetBranch(), r.GetRepository())
}

// extent says how many commits a request has and where they are to go, as far as that is known.
func extent(r *pb.Request) string {
	var count string
	if r.CommitCount != nil {
		count = english.Plural(int(r.GetCommitCount()), "commit", "")
	}
	switch to := destination(r); {
	case to == "":
		return count
	case r.GetTry():
		return joined(" ", count, "tried on "+to)
	default:
		return joined(" ", count, "for "+to)
	}
}

// Extent shows how many commits a request has, and where they are to go.
func (v View) Extent(r *pb.Request) { v.Print(v.extentLines(r)...) }

func (v View) extentLines(r *pb.Request) []string {
	// A change that was reverted adds no commit to trunk, but "0 commits" would read as if it were empty.
	if r.CommitCount == nil || r.GetCommitCount() == 0 && r.GetStatus() == string(entity.Rejected) {
		return nil
	}
	return []string{"  " + extent(r)}
}

// Taken shows the commits of a request that has just been submitted.
func (v View) Taken(r *pb.Request) {
	switch {
	case r.CommitCount != nil:
		v.Extent(r)
		v.commits(r)
	case !client.Ended(r):
		v.Print("  " + joined("; ", extent(r), "sq status "+r.GetId()+" lists its commits once it has been checked"))
	}
}

// commits lists a request's commits, oldest first.
func (v View) commits(r *pb.Request) {
	if earlier := int(r.GetCommitCount()) - len(r.GetCommits()); earlier > 0 {
		v.Print("    " + v.Paint(screen.Faint, english.Plural(earlier, "earlier commit", "")+", and then:"))
	}
	for _, c := range r.GetCommits() {
		name := entity.AuthorName(c.GetAuthor())
		line := fmt.Sprintf("    %s  %s  %s", v.Paint(screen.Faint, Short(c.GetId())), safetext.Line(c.GetSubject()), v.Paint(screen.Faint, safetext.Line(name)))
		v.Print(strings.TrimRight(line, " "))
	}
}

// Preview shows what would land and where, and then what stands in its way.
func (v View) Preview(p *pb.PreviewResponse) {
	r := p.GetRequest()
	v.Printf("%s%s  by %s, on trunk at %s", v.Paint(screen.Bold, Name(r)), mark(r), safetext.Line(r.GetStrategy()), Short(p.GetTrunk()))
	v.Print("  " + extent(r))
	v.commits(r)
	verdict := "Nothing stands in its way but its build."
	for i, o := range p.GetObstacles() {
		if i == 0 {
			verdict = ""
			v.Print("")
		}
		if v.Print(v.Wrap("  ", safetext.Line(o.GetKind()+": "+o.GetText()))...); o.GetFatal() {
			verdict = "It would not land."
		}
	}
	v.Print("", joined(" ", verdict, "This was a dry run, so nothing was submitted."))
}
