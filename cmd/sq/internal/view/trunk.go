package view

import (
	"cmp"
	"fmt"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// Trunk shows what stovepipe knows.
func (v View) Trunk(t *pb.TrunkResponse) {
	facts := [][]string{
		{"Trunk", v.Word(t.GetHealth())},
		{"Newest green", cmp.Or(Short(t.GetGreen()), "none yet")},
	}
	if t.GetPromote() != "" {
		facts = append(facts, []string{"Promoted", joined(" at ", t.GetPromote(), Short(t.GetPromoted()))})
	}
	v.Print(screen.Columns(facts)...)
	for _, trouble := range t.GetTroubles() {
		v.Print(v.Paint(screen.Yellow, "Stovepipe "+safetext.Line(trouble)))
	}
	for _, c := range t.GetCulprits() {
		v.Print("")
		v.culprit(c)
	}
	var rows [][]string
	for _, c := range t.GetCommits() {
		build := ""
		if c.GetBuild() != 0 {
			build = fmt.Sprint(c.GetBuild())
		}
		name, _, _ := strings.Cut(c.GetAuthor(), " <")
		rows = append(rows, append([]string{Short(c.GetCommit()), v.Word(c.GetVerdict())}, cells(build, c.GetRequest(), name, c.GetSubject())...))
	}
	if len(rows) > 0 {
		v.Print("")
		v.Print(v.Fit(v.Table([]string{"COMMIT", "VERDICT", "BUILD", "REQUEST", "AUTHOR", "SUBJECT"}, rows))...)
	}
}

// culprit shows a commit that broke trunk, and what has become of it.
func (v View) culprit(c *pb.Culprit) {
	commit, title, broke := c.GetCommit(), v.Paint(screen.Red, "Culprit"), "trunk"
	if c.GetFixed() {
		title = "Culprit, since fixed:"
	}
	if c.GetTarget() != "*" {
		broke = c.GetTarget()
	}
	how := "pushed from outside the queue"
	if commit.GetRequest() != "" {
		how = "landed by " + commit.GetRequest()
	}
	v.Print(title + " " + joined(" ", Short(commit.GetCommit()), commit.GetSubject()))
	v.Print("  " + joined("; ", "by "+commit.GetAuthor(), how, "broke "+broke))
	if r := c.GetRevert(); r != nil {
		v.Print("  " + joined(": ", fmt.Sprintf("its revert %s is %s", r.GetId(), r.GetStatus()), r.GetReason()))
	}
	if !c.GetFixed() {
		v.Hint("The failure", fmt.Sprint("sq trunk --log ", c.GetBuild()))
	}
}

// TrunkBuilds shows a table of stovepipe's builds.
func (v View) TrunkBuilds(builds []*pb.Build) {
	rows := make([][]string, len(builds))
	for i, b := range builds {
		rows[i] = []string{fmt.Sprint(b.GetNumber()), v.Status(b.GetStatus(), false), Short(b.GetCommit()), joined(" ", b.GetTargets()...), buildTime(b), remarks(b)}
	}
	v.Print(v.Fit(v.Table([]string{"BUILD", "STATUS", "COMMIT", "TARGET", "TIME", "DETAIL"}, rows))...)
}
