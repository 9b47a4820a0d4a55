package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/access"
)

// fleetData is the gateway's report, which Nodes, Stages and Health each show a part
// of. All the verdicts come from the gateway.
type fleetData struct{ *pb.HealthResponse }

func (c *console) fleetPage(template, title string) func(context.Context, visit) (page, error) {
	return func(ctx context.Context, at visit) (page, error) {
		// Somebody who may read only some queues is given the checks' verdicts, and no more.
		if err := at.viewer.Require(access.Read, access.WholeServer, "this page"); err != nil && template != "health" {
			return page{}, err
		}
		report, err := c.gateway.Health(ctx, &pb.HealthRequest{})
		if err != nil {
			// An error would leave the last report on the page, greyed, and that may say that all is well.
			_, cause := diagnose(err)
			report = &pb.HealthResponse{Verdict: "bad", Checks: []*pb.Check{
				{Name: "report", Title: "Health report", Verdict: "bad", Reason: "it cannot be read: " + cause},
			}}
		}
		return page{Title: title + " · " + report.Verdict, Data: fleetData{report}, template: template}, nil
	}
}

// Alarms are the checks that are not ok, less those that another explains.
func (d fleetData) Alarms() []*pb.Check {
	return slices.DeleteFunc(slices.Clone(d.Checks), func(c *pb.Check) bool { return c.Verdict == "ok" || c.Follows != "" })
}

// TitleOf returns the title of the named check.
func (d fleetData) TitleOf(name string) string {
	if i := slices.IndexFunc(d.Checks, func(c *pb.Check) bool { return c.Name == name }); i >= 0 {
		return d.Checks[i].Title
	}
	return name
}

// A figure is a number that may not be known. Its Text then stands in for it.
type figure struct {
	Text  string
	Known bool
}

// Figures returns a node's leases, work in flight, capacity and delivery p95.
func (fleetData) Figures(n *pb.NodeHealth) []figure {
	unknown := figure{Text: "unknown"}
	if n.Answered {
		unknown.Text = "too old to report"
	} else if n.Phase == string(nodes.Stopped) {
		unknown.Text = "–"
	}
	figures := []figure{unknown, unknown, unknown, unknown}
	for i, value := range []*int32{n.Leases, n.InFlight, n.Capacity} {
		if value != nil {
			figures[i] = figure{strconv.Itoa(int(*value)), true}
		}
	}
	if n.Deliveries != nil && *n.Deliveries == 0 {
		figures[3].Text = "no deliveries"
	} else if n.DeliveryP95Seconds != nil {
		figures[3] = figure{seconds(*n.DeliveryP95Seconds), true}
	}
	return figures
}

// Sum writes a total's value.
func (fleetData) Sum(t *pb.Total) figure {
	switch {
	case t.Value == nil:
		return figure{Text: "withheld"}
	case strings.HasSuffix(t.Name, "_seconds") && *t.Value == 0:
		return figure{Text: "none"} // no delivery takes no time, so there were none
	case strings.HasSuffix(t.Name, "_seconds"):
		return figure{seconds(*t.Value), true}
	default:
		return figure{strconv.FormatFloat(*t.Value, 'f', -1, 64), true}
	}
}

// Withheld gives each reason for withholding a total once.
func (d fleetData) Withheld() (reasons []string) {
	for _, t := range d.Totals {
		if t.Withheld != "" && !slices.Contains(reasons, t.Withheld) {
			reasons = append(reasons, t.Withheld)
		}
	}
	return reasons
}

func seconds(s float64) string { return span(time.Duration(s * float64(time.Second))) }

// A histogram draws a stage's lateness bins.
type histogram struct {
	Width string
	Bars  []bar
	// Words says the same as the bars.
	Words string
}

// Lateness draws a bar for every bin, and a stub for an empty one.
func (fleetData) Lateness(s *pb.StageHealth) histogram {
	slots, peak := float64(len(s.Lateness)), 1.0
	for _, bin := range s.Lateness {
		peak = max(peak, float64(bin.Count))
	}
	h := histogram{Width: percent(0.8, slots)}
	var words []string
	for i, bin := range s.Lateness {
		bound := "longer"
		if bin.UpToSeconds != nil {
			bound = "up to " + seconds(*bin.UpToSeconds)
		}
		tip, height := fmt.Sprintf("%s: %d", bound, bin.Count), peak/12
		if bin.Count > 0 {
			words, height = append(words, tip), max(float64(bin.Count), peak/4)
		}
		h.Bars = append(h.Bars, bar{X: percent(float64(i), slots), Y: percent(peak-height, peak), Height: percent(height, peak), Tip: tip, Empty: bin.Count == 0})
	}
	h.Words = strings.Join(words, ", ")
	return h
}
