package view

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
)

// Queues shows a table of queues.
func (v View) Queues(queues []*pb.Queue) {
	rows := make([][]string, len(queues))
	for i, q := range queues {
		rows[i] = []string{safetext.Line(q.GetName()), cmp.Or(Short(q.GetTrunk()), "-"), v.Word(q.GetTrunkHealth()), fmt.Sprint(q.GetFlakes()), v.queueState(q)}
	}
	v.Print(v.Table([]string{"QUEUE", "TRUNK", "HEALTH", "FLAKES", "STATE"}, rows)...)
}

func (v View) queueState(q *pb.Queue) string {
	var states []string
	if p := q.GetPause(); p != nil {
		states = append(states, v.Paint(screen.Yellow, "paused")+" "+joined(": ", joined(" by ", ago(p.GetAt()), p.GetBy()), p.GetReason()))
	}
	if f := q.GetFreeze(); f != nil {
		how := joined(" by ", ago(f.GetAt()), f.GetBy())
		if f.GetScheduled() {
			how = "by schedule"
		}
		states = append(states, v.Paint(screen.Yellow, "frozen")+" "+joined(": ", joined(" until ", how, FreezeTime(f.GetUntil())), f.GetReason()))
	}
	state := cmp.Or(strings.Join(states, "; "), "running")
	if next := q.GetNextFreeze(); next != nil && q.GetFreeze() == nil {
		state += "; freezes " + joined(": ", FreezeTime(next.GetAt()), next.GetReason())
	}
	return state
}

// Held says so if a pause or a freeze of a request's queue keeps it from landing.
func (v View) Held(r *pb.Request, queues []*pb.Queue) {
	id, err := entity.ParseRequestID(r.GetId())
	if err != nil || r.GetTry() || client.Ended(r) || entity.Status(r.GetStatus()) == entity.Landing {
		return
	}
	for _, q := range queues {
		if q.GetName() == id.Queue && (q.GetPause() != nil || q.GetFreeze() != nil && !r.GetHotfix()) {
			v.Print("  it cannot land yet; the queue was " + v.queueState(q))
		}
	}
}

// FreezeTime returns when a freeze begins or ends, on the user's clock, or "" for nil.
func FreezeTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return freeze.Format(t.AsTime().Local())
}

// Gates shows the closed gates, and the deliveries that they hold.
func (v View) Gates(list *pb.ListGatesResponse) {
	var gates, parked [][]string
	for _, g := range list.GetGates() {
		gates = append(gates, cells(g.GetGroup(), cmp.Or(g.GetPartition(), "(all)"), g.GetBackend(),
			joined(" by ", ago(g.GetAt()), g.GetBy()), g.GetReason()))
	}
	for _, p := range list.GetParked() {
		parked = append(parked, cells(p.GetGroup(), p.GetPartition(), p.GetTopic(), fmt.Sprint(p.GetMessageId()), ago(p.GetAt())))
	}
	if len(gates) == 0 {
		v.Print("No gate is closed.")
	} else {
		v.Print(v.Table([]string{"GROUP", "PARTITION", "BACKEND", "CLOSED", "REASON"}, gates)...)
	}
	if len(parked) > 0 {
		v.Print("")
		v.Print(v.Table([]string{"PARKED AT", "PARTITION", "TOPIC", "MESSAGE", "SINCE"}, parked)...)
	}
}

// DeadLetters shows a table of dead letters.
func (v View) DeadLetters(letters []*pb.DeadLetter) {
	rows := make([][]string, len(letters))
	for i, l := range letters {
		rows[i] = cells(fmt.Sprint(l.GetId()), l.GetTopic(), l.GetPartition(), ago(l.GetAt()), l.GetCause())
	}
	v.Print(v.Table([]string{"ID", "TOPIC", "PARTITION", "FAILED", "CAUSE"}, rows)...)
}

func cells(texts ...string) []string {
	for i, text := range texts {
		texts[i] = safetext.Line(text)
	}
	return texts
}
