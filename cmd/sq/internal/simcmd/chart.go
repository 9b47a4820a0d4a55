package simcmd

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

//go:embed chart.html
var chartTemplate string

// The plot area, inside the viewBox of chart.html.
const left, right, top, bottom = 50.0, 440.0, 15.0, 275.0

type plot struct {
	Title          string
	XTicks, YTicks []point
	Series         []series
}

type series struct {
	Policy sim.Policy
	Points []point
}

type point struct{ X, Y, Value float64 }

// writeChart writes a page that needs no other file. The results come by policy
// and then by workers.
func writeChart(w io.Writer, title string, results []sim.Result) error {
	page, err := template.New("").Parse(chartTemplate)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, r := range results {
		rows = append(rows, cells(r))
	}
	return page.Execute(w, struct {
		Title, Legend string
		Plots         []plot
		Headings      []string
		Rows          [][]string
	}{title, legend, []plot{
		newPlot("Wait", results, func(r sim.Result) float64 { return r.Wait }),
		newPlot("Cost", results, func(r sim.Result) float64 { return r.Cost }),
	}, headings(), rows})
}

// newPlot lays out a figure against workers. The scale is in powers of two, since
// one policy may wait a hundred times as long as another.
func newPlot(title string, results []sim.Result, figure func(sim.Result) float64) plot {
	power := func(r sim.Result) float64 { return math.Log2(max(figure(r), 1.0/16)) }
	low, high := 0.0, 1.0
	for _, r := range results {
		low, high = min(low, math.Floor(power(r))), max(high, math.Ceil(power(r)))
	}
	y := func(power float64) float64 { return math.Round(bottom - (bottom-top)*(power-low)/(high-low)) }
	fewest, most := results[0].Workers, results[len(results)-1].Workers

	p := plot{Title: title}
	for power := low; power <= high; power++ {
		p.YTicks = append(p.YTicks, point{Y: y(power), Value: math.Exp2(power)})
	}
	for _, r := range results {
		x := math.Round(left + (right-left)*float64(r.Workers-fewest)/float64(most-fewest))
		if tick := (point{X: x, Value: float64(r.Workers)}); !slices.Contains(p.XTicks, tick) {
			p.XTicks = append(p.XTicks, tick)
		}
		if r.Workers == fewest {
			p.Series = append(p.Series, series{Policy: r.Policy})
		}
		line := &p.Series[len(p.Series)-1]
		line.Points = append(line.Points, point{x, y(power(r)), figure(r)})
	}
	return p
}
