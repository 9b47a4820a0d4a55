package console

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const (
	buildLogBytes = 128 << 10
	chunksPerRead = 16
)

// buildStore is what the orchestrator's and stovepipe's stores have in common.
type buildStore interface {
	Build(context.Context, entity.BuildID) (entity.Build, error)
	Output(context.Context, entity.BuildID, storage.Page) ([]storage.Chunk, error)
	OutputEnd(ctx context.Context, id entity.BuildID, size int) ([]byte, error)
}

// A buildSource is the orchestrator or stovepipe. Each runs builds, and numbers its own.
type buildSource struct {
	store               buildStore
	noun, path, logPath string
	service             string
}

func (c *console) queueBuilds() buildSource {
	return buildSource{c.Storage.Orchestrator(), "Build", "/builds/", "/logs/", topickey.Orchestrator}
}

func (c *console) trunkBuilds() buildSource {
	return buildSource{c.Storage.Stovepipe(), "Trunk build", "/trunk-builds/", "/trunk-logs/", topickey.Stovepipe}
}

// A build is shown with the end of its log.
type build struct {
	entity.Build
	Noun, Path, LogPath string
	Log                 string
	// Cut is set if the log has more before that.
	Cut bool
	// These are set on a request's page. Open marks the build whose section starts open,
	// and Proof the one that let the request land. Of a Pruned build only the number is left.
	Open, Proof, Pruned bool
	// Stopped is set only on the build's own page.
	Stopped []stoppedService
}

func (b build) Verifies() string { return describeTargets(b.Targets) }

// ranAs returns the build that has b's log: b itself, or the earlier one whose pass it reused.
func ranAs(b entity.Build) entity.BuildID {
	return entity.BuildID{Queue: b.ID.Queue, Number: cmp.Or(b.SameAs, b.ID.Number)}
}

func (s buildSource) read(ctx context.Context, id entity.BuildID, logBytes int) (build, error) {
	b, err := s.store.Build(ctx, id)
	if err != nil {
		return build{}, err
	}
	output, err := s.store.OutputEnd(ctx, ranAs(b), logBytes+1)
	cut := len(output) > logBytes
	if _, lines, _ := bytes.Cut(output, []byte("\n")); cut && len(lines) > 0 {
		output = lines
	}
	return build{Build: b, Noun: s.noun, Path: s.path, LogPath: s.logPath, Log: plainLog(string(output)), Cut: cut}, err
}

// markIfParked shows one of the orchestrator's builds as preparing if it waits at a gate.
func (c *console) markIfParked(ctx context.Context, b *build) error {
	if b.Status != entity.BuildRunning {
		return nil
	}
	gates, err := c.gateway.ListGates(ctx, &pb.ListGatesRequest{})
	if slices.Contains(gateway.ParkedBuilds(gates, b.ID.Queue), b.ID.Number) {
		b.Status = entity.BuildPreparing
	}
	return err
}

func (c *console) buildPage(s buildSource) func(context.Context, visit) (page, error) {
	return func(ctx context.Context, at visit) (page, error) {
		b, err := s.read(ctx, entity.BuildID{Queue: at.queue, Number: at.number}, buildLogBytes)
		if err == nil && s.service == topickey.Orchestrator {
			err = c.markIfParked(ctx, &b)
		}
		p := page{Title: fmt.Sprintf("%s · %s %d", b.Status, s.noun, at.number), Data: &b, template: "build", refresh: refreshEnded}
		if err == nil && b.Status.Live() {
			p.refresh = refreshRunning
			b.Stopped, err = c.stoppedServices(ctx, s.service)
		}
		return p, err
	}
}

// serveLog sends all of a log so far, as plain text.
func (c *console) serveLog(s buildSource) handler {
	return func(w http.ResponseWriter, r *http.Request, who viewer) {
		var b entity.Build
		queue, number, err := c.locate(who, ofBuild, r.PathValue("name"))
		if err == nil {
			b, err = s.store.Build(r.Context(), entity.BuildID{Queue: queue, Number: number})
		}
		if err != nil {
			writePage(w, c.frame(who, "", queue), problemPage(err))
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if err := s.copyLog(r.Context(), w, ranAs(b)); err != nil {
			fmt.Fprintf(w, "\n[the rest of the log cannot be read: %s]\n", safetext.Escape(err.Error()))
		}
	}
}

// copyLog writes a log as plain text. It writes only whole lines, since a stored chunk
// may end inside an escape sequence.
func (s buildSource) copyLog(ctx context.Context, w io.Writer, id entity.BuildID) error {
	var held []byte
	for page := (storage.Page{Limit: chunksPerRead}); ; {
		chunks, err := s.store.Output(ctx, id, page)
		if err != nil {
			return err
		}
		for _, c := range chunks {
			held, page.After = append(held, c.Data...), c.Number
		}
		last, end := len(chunks) < page.Limit, len(held)
		if !last {
			end = bytes.LastIndexByte(held, '\n') + 1
		}
		if _, err := io.WriteString(w, plainLog(string(held[:end]))); err != nil || last {
			return err
		}
		held = held[end:]
	}
}
