package view

import (
	"cmp"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// Caller shows who the server takes the user for.
func (v View) Caller(who *pb.WhoAmIResponse) {
	var lines []string
	switch s := who.GetSession(); {
	case s != nil:
		lines = append(lines, "Signed in as "+who.GetName()+", for the next "+Span(time.Until(s.GetExpiresAt().AsTime()))+".",
			"Groups: "+cmp.Or(strings.Join(s.GetGroups(), ", "), "none"))
	case who.GetName() != "":
		lines = append(lines, "Using the token "+who.GetName()+".")
	default:
		v.Print("This server admits everybody, with every role.")
		return
	}
	var roles []string
	for _, g := range who.GetGrants() {
		roles = append(roles, g.GetRole()+" in "+cmp.Or(strings.Join(g.GetQueues(), ", "), "every queue"))
	}
	v.Print(cells(append(lines, "Roles: "+cmp.Or(strings.Join(roles, "; "), "none"))...)...)
}

// Sessions shows a table of sessions.
func (v View) Sessions(sessions []*pb.Session) {
	rows := make([][]string, len(sessions))
	for i, s := range sessions {
		rows[i] = cells(s.GetId(), s.GetUser(), s.GetClient(), ago(s.GetCreatedAt()), "in "+Span(time.Until(s.GetExpiresAt().AsTime())))
	}
	v.Print(v.Table([]string{"SESSION", "USER", "CLIENT", "BEGAN", "EXPIRES"}, rows)...)
}

// Revoked says which sessions were ended.
func (v View) Revoked(sessions []*pb.Session) {
	for _, s := range sessions {
		v.Print(safetext.Line("Ended the " + s.GetClient() + " session " + s.GetId() + " of " + s.GetUser() + "."))
	}
}

// Actions shows a table of who did what.
func (v View) Actions(actions []*pb.Action) {
	rows := make([][]string, len(actions))
	for i, a := range actions {
		by := cmp.Or(a.GetBy(), "-")
		if strings.HasPrefix(a.GetById(), "token:") {
			by += " (token)"
		}
		rows[i] = cells(a.GetAt().AsTime().Local().Format(time.DateTime), cmp.Or(a.GetQueue(), "(all)"), by, a.GetVia(),
			joined(": ", joined(" ", a.GetKind(), a.GetSubject()), a.GetDetail()))
	}
	v.Print(v.Table([]string{"WHEN", "QUEUE", "BY", "VIA", "ACTION"}, rows)...)
}
