package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A view is a kind of page, such as that of a request.
type view struct {
	// section is the tab that it belongs to.
	section string
	scope   scope
	load    func(context.Context, visit) (page, error)
}

// A scope says whether a view's path ends in nothing, a queue's name, or an id such as main/42.
type scope int

const (
	ofFleet scope = iota
	ofQueue
	ofRequest
	ofBuild
)

// A visit is what a page's URL asks for, and who is looking. They may read its queue.
type visit struct {
	viewer viewer
	queue  string
	number int64
	query  url.Values
}

// A page is a view's data, ready for its template.
type page struct {
	Title string
	Data  any
	Can   rights

	template string
	// refresh is how soon it is drawn again if no event comes first.
	refresh time.Duration
	// code is its HTTP status. If its data could not be read, trouble has the cause.
	code    int
	trouble string
}

const (
	refreshRunning = time.Second
	refreshUsual   = 2 * time.Second
	refreshEnded   = 30 * time.Second
	// loadTimeout turns a database that hangs into an error on the page.
	loadTimeout = 10 * time.Second
)

// locate reads the end of a path, which is a queue's name and perhaps a number. It
// refuses a queue that the viewer may not read.
func (c *console) locate(who viewer, s scope, name string) (queue string, number int64, err error) {
	name = strings.ToValidUTF8(name, "\uFFFD")
	if s == ofRequest || s == ofBuild {
		id, err := entity.ParseRequestID(name)
		if err != nil {
			return who.firstQueue(), 0, entity.Errorf(entity.ErrInvalid, "%.300q should be a queue and a number, as in main/42", name)
		}
		name, number = id.Queue, id.Number
	}
	name = cmp.Or(name, who.firstQueue())
	return name, number, cmp.Or(entity.CheckLength("the queue name", name), who.Require(access.Read, name, "this page"))
}

func (c *console) serveView(v view) handler {
	return func(w http.ResponseWriter, r *http.Request, who viewer) {
		queue, number, badPath := c.locate(who, v.scope, r.PathValue("name"))
		at := visit{viewer: who, queue: queue, number: number, query: validText(r.URL.Query())}
		load := func(ctx context.Context) page {
			p, err := page{}, badPath
			if err == nil {
				p, err = c.load(who.calling(ctx), v, at)
			}
			if err != nil {
				p = problemPage(err)
			}
			p.Can, p.refresh = who.rightsIn(v.scope, queue), cmp.Or(p.refresh, refreshUsual)
			return p
		}
		if wantsStream(r) {
			f := feedKey{url: r.URL.RequestURI(), viewer: who.key()}
			if v.scope == ofQueue || v.scope == ofRequest {
				f.subject = entity.RequestID{Queue: queue, Number: number}
			}
			c.stream(w, r, who, f, load)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), loadTimeout)
		defer cancel()
		around := c.frame(who, v.section, queue)
		around.Live = true
		writePage(w, around, load(ctx))
	}
}

// load turns a panic into an error. An open page is loaded on a goroutine that net/http
// does not guard, where a panic would end the process.
func (c *console) load(ctx context.Context, v view, at visit) (_ page, err error) {
	defer func() {
		if r := recover(); r != nil {
			c.Logger.Errorw("a console page panicked", "panic", r, "stack", string(debug.Stack()))
			err = errors.New("this page could not be drawn because of a bug; the gateway's log has the details")
		}
	}()
	return v.load(ctx, at)
}

func noSuchPage(context.Context, visit) (page, error) {
	return page{}, entity.Errorf(entity.ErrNotFound, "the console has no such page")
}

// diagnose returns the HTTP status and the words for an error of the API or of storage.
func diagnose(err error) (code int, text string) {
	switch s, fromAPI := status.FromError(err); {
	case fromAPI:
		return runtime.HTTPStatusFromCode(s.Code()), s.Message()
	case errors.Is(err, entity.ErrNotFound):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, entity.ErrDenied):
		return http.StatusForbidden, err.Error()
	case errors.Is(err, entity.ErrInvalid), errors.Is(err, entity.ErrLimit):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout, fmt.Sprintf("the database has not answered in %s", loadTimeout)
	default:
		return http.StatusServiceUnavailable, err.Error()
	}
}

// A problem stands in for a page that cannot be shown.
type problem struct{ Tone, Cause, Advice string }

func problemPage(err error) page {
	code, cause := diagnose(err)
	p := page{Title: "That is not a valid address", Data: problem{Tone: "warn", Cause: cause}, template: "problem", code: code}
	switch {
	case code == http.StatusNotFound:
		p.Title = "Nothing here"
		p.Data = problem{"idle", cause, "Finished requests, builds and logs are pruned after a while, so an old link may lead nowhere."}
	case code == http.StatusForbidden:
		p.Title = "You may not see this"
	case code >= http.StatusInternalServerError:
		p.Title, p.trouble = "This cannot be read just now", cause
		p.Data = problem{"bad", cause, "Nothing is known of the queue until this passes. The page will fill in by itself."}
	}
	return p
}
