package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	day       = 24 * time.Hour
	statsBars = 28
)

// A usualPeriod is one that ends now, and has a link on the Stats view.
type usualPeriod struct {
	Name   string
	length time.Duration
}

var usualPeriods = []usualPeriod{{"day", day}, {"week", 7 * day}, {"month", 30 * day}, {"year", 365 * day}}

type statsData struct {
	*pb.StatsResponse
	// Period is the name of one of Periods. If it is empty, From and To are the first and
	// last days that were asked for, and either may be empty.
	Period, From, To string
	Periods          []usualPeriod
	Charts           charts
}

func (c *console) statsPage(ctx context.Context, at visit) (page, error) {
	d := statsData{Periods: usualPeriods}
	call, err := d.choosePeriod(at.query)
	if err != nil {
		return page{}, err
	}
	call.Queue = at.queue
	if d.StatsResponse, err = c.gateway.Stats(ctx, call); err != nil {
		return page{}, err
	}
	since, until := d.Since.AsTime(), d.Until.AsTime()
	d.Charts, err = c.readCharts(ctx, at.queue, storage.Periods{From: since, Each: until.Sub(since) / statsBars, Count: statsBars})
	d.Charts.Start, d.Charts.End = since.Format("Jan 2 15:04"), until.Format("Jan 2 15:04 UTC")
	return page{Title: "Stats of " + at.queue, Data: d, template: "stats", refresh: refreshEnded}, err
}

// choosePeriod reads a usual period's name, or a first and a last day in UTC.
func (d *statsData) choosePeriod(query url.Values) (*pb.StatsRequest, error) {
	if d.From, d.To = query.Get("from"), query.Get("to"); d.From+d.To == "" {
		d.Period = cmp.Or(query.Get("range"), "week")
		i := slices.IndexFunc(usualPeriods, func(p usualPeriod) bool { return p.Name == d.Period })
		if i < 0 {
			return nil, entity.Errorf(entity.ErrInvalid, "there is no range %.50q; the ranges are day, week, month and year", d.Period)
		}
		return &pb.StatsRequest{Since: timestamppb.New(time.Now().Add(-usualPeriods[i].length))}, nil
	}
	since, fromErr := midnight(d.From, 0)
	until, toErr := midnight(d.To, day)
	return &pb.StatsRequest{Since: since, Until: until}, cmp.Or(fromErr, toErr)
}

// midnight returns the start of a day, moved later by an offset. It returns nil for "".
func midnight(date string, offset time.Duration) (*timestamppb.Timestamp, error) {
	if date == "" {
		return nil, nil //nolint:nilnil // the gateway has a default
	}
	start, err := time.Parse(time.DateOnly, date)
	if err != nil || start.Year() < 2000 || start.Year() > 2200 {
		return nil, entity.Errorf(entity.ErrInvalid, "%.50q should be a date from the year 2000 on, such as 2026-03-01", date)
	}
	return timestamppb.New(start.Add(offset)), nil
}

// Rejections writes the rejection rate.
func (d statsData) Rejections() string { return fmt.Sprintf("%.1f%%", 100*d.GetRejectionRate()) }
