package view

import (
	"cmp"
	"fmt"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// Queues shows a table of queues.
func (v View) Queues(queues []*pb.Queue) {
	rows := make([][]string, len(queues))
	for i, q := range queues {
		state := "running"
		if p := q.GetPause(); p != nil {
			state = v.Paint(screen.Yellow, "paused") + " " + joined(": ", joined(" by ", ago(p.GetAt()), p.GetBy()), p.GetReason())
		}
		rows[i] = []string{safetext.Line(q.GetName()), cmp.Or(Short(q.GetTrunk()), "-"), v.Word(q.GetTrunkHealth()), fmt.Sprint(q.GetFlakes()), state}
	}
	v.Print(v.Table([]string{"QUEUE", "TRUNK", "HEALTH", "FLAKES", "STATE"}, rows)...)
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
