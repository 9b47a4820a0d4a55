package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

const (
	// inspectTimeout is how long a verdict may wait for its reports.
	inspectTimeout = time.Minute
	// MaxDownloads bounds the artifacts that are fetched for one build, since each is a call
	// that counts against the CI's rate limit.
	MaxDownloads = 30
	// namedJobs is how many failed jobs a summary names.
	namedJobs = 3
)

// An Inspector looks into a build that has passed or failed. It gives the collector the
// reports that match spec.Reports, if there are any patterns, and names the jobs that failed.
type Inspector func(ctx context.Context, build Build, spec buildrunner.Spec, reports *testreport.Collector) (failedJobs []string, _ error)

// Inspect returns the result of a build that has ended, with what inspect finds out. If that
// fails, the verdict stands.
func Inspect(ctx context.Context, build Build, spec buildrunner.Spec, inspect Inspector) buildrunner.Result {
	result := build.Result()
	if result.Passed && len(spec.Reports) == 0 {
		return result
	}
	ctx, cancel := context.WithTimeout(upstream.Optional(ctx), inspectTimeout)
	defer cancel()
	reports := testreport.NewCollector(spec.Quarantined)
	jobs, err := inspect(ctx, build, spec, reports)
	if len(jobs) > 0 && !result.Passed {
		result.Summary = describeJobs(jobs)
	}
	if err != nil {
		reports.Problemf("they could not be fetched: %v", err)
	}
	if len(spec.Reports) > 0 {
		result.Tests = reports.Results()
	}
	return result
}

func describeJobs(jobs []string) string {
	var names []string
	for _, job := range jobs[:min(len(jobs), namedJobs)] {
		names = append(names, fmt.Sprintf("%.100q", job))
	}
	switch more := len(jobs) - len(names); {
	case len(jobs) == 1:
		return "job " + names[0] + " failed"
	case more > 0:
		return fmt.Sprintf("jobs %s and %d more failed", strings.Join(names, ", "), more)
	default:
		return "jobs " + strings.Join(names, ", ") + " failed"
	}
}

// Download returns the artifact that fetch writes, unless it has more than limit bytes. Its
// error leaves out the artifact's address, which lets anybody read the artifact.
func Download(ctx context.Context, limit int64, fetch func(context.Context, io.Writer) error) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	buffer := &boundedBuffer{room: limit, abort: cancel}
	err := fetch(ctx, buffer)
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	return buffer.data.Bytes(), err
}

type boundedBuffer struct {
	data bytes.Buffer
	room int64
	// abort ends the download, which a client might otherwise read to its end.
	abort func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.room -= int64(len(p)); b.room < 0 {
		b.abort()
		return 0, errors.New("it is larger than the limit")
	}
	return b.data.Write(p)
}
