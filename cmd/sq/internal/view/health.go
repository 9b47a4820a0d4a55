package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// Health shows the checks, the nodes and the fleet's totals.
func (v View) Health(h *pb.HealthResponse) {
	var checks, nodes [][]string
	for _, c := range h.GetChecks() {
		verdict, reason := v.Word(c.GetVerdict()), safetext.Line(c.GetReason())
		if c.GetFollows() != "" {
			verdict, reason = v.Paint(screen.Faint, safetext.Line(c.GetVerdict())), v.Paint(screen.Faint, reason+" (see "+safetext.Line(c.GetFollows())+")")
		}
		checks = append(checks, []string{safetext.Line(c.GetName()), verdict, reason})
	}
	v.Print(v.Table([]string{"CHECK", "VERDICT", "REASON"}, checks)...)

	for _, n := range h.GetNodes() {
		heartbeat := Span(h.GetAt().AsTime().Sub(n.GetHeartbeatAt().AsTime())) + " ago"
		row := cells(n.GetId(), strings.Join(n.GetServices(), ","), n.GetVersion(), cmp.Or(n.GetConfig(), "-"), n.GetPhase(), figure(n.Leases), figure(n.InFlight), heartbeat)
		nodes = append(nodes, append(row, v.Word(n.GetVerdict()), safetext.Line(n.GetReason())))
	}
	if len(nodes) > 0 {
		v.Print("")
		v.Print(v.Table([]string{"NODE", "SERVICES", "VERSION", "CONFIG", "PHASE", "LEASES", "IN FLIGHT", "HEARTBEAT", "VERDICT", "REASON"}, nodes)...)
	}
	v.Print("")
	v.totals(h.GetTotals())
}

// totals gives the figures on one line, and a line to each reason for withholding some.
func (v View) totals(totals []*pb.Total) {
	var reasons []string
	parts := map[string][]string{}
	for _, t := range totals {
		part := strings.ToLower(t.GetTitle())
		if strings.HasSuffix(t.GetName(), "_seconds") && t.Value != nil {
			part += " " + seconds(t.GetValue()).String()
		} else if t.Value != nil {
			part += fmt.Sprintf(" %.0f", t.GetValue())
		}
		if parts[t.GetWithheld()] == nil {
			reasons = append(reasons, t.GetWithheld())
		}
		parts[t.GetWithheld()] = append(parts[t.GetWithheld()], part)
	}
	for _, why := range reasons {
		if figures := strings.Join(parts[why], ", "); why == "" {
			v.Print(safetext.Line("Fleet totals: " + figures + "."))
		} else {
			v.Print(safetext.Line("Fleet totals withheld (" + figures + "): " + why + "."))
		}
	}
}

// Stages shows what waits at each stage, and its flow in the last hour.
func (v View) Stages(stages []*pb.StageHealth) {
	v.Print("")
	if len(stages) == 0 {
		v.Print("The stages cannot be read.")
		return
	}
	rows := make([][]string, len(stages))
	for i, s := range stages {
		name, oldest := s.GetGroup(), "-"
		if s.GetKind() == "reconciler" {
			name += " (reconciler)"
		}
		if s.GetOldestDueSeconds() > 0 {
			oldest = Span(seconds(s.GetOldestDueSeconds()))
		}
		rows[i] = cells(name, fmt.Sprint(s.GetDue()), fmt.Sprint(s.GetInFlight()), fmt.Sprint(s.GetHeld()), fmt.Sprint(s.GetRetrying()),
			fmt.Sprint(s.GetParked()), oldest, fmt.Sprint(s.GetFlowIn()), fmt.Sprint(s.GetFlowOut()), fmt.Sprint(s.GetFlowNet()))
	}
	v.Print(v.Table([]string{"STAGE", "DUE", "IN FLIGHT", "HELD", "RETRYING", "PARKED", "OLDEST DUE", "IN/H", "OUT/H", "NET/H"}, rows)...)
}

func figure(n *int32) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Millisecond)
}
