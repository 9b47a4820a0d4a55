package console

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/safetext"
)

const (
	// beatEvery is how often a stream sends a heartbeat. The browser reconnects after
	// it has missed three.
	beatEvery = 3 * time.Second
	// stallTimeout is how long a browser may leave an update unread.
	stallTimeout = 30 * time.Second
)

// wantsStream tells a request for a page's stream from one for the page. They share a URL.
func wantsStream(r *http.Request) bool { return r.Header.Get("Accept") == "text/event-stream" }

// stream sends a page each time that it changes. When the viewer's session or roles end,
// it has the browser load the page afresh.
func (c *console) stream(w http.ResponseWriter, r *http.Request, who viewer, key feedKey, load func(context.Context) page) {
	admitted, stop := c.Auth.While(r.Context(), who.authorization, who.Identity)
	defer stop()
	updates, leave := c.live.join(key, func(ctx context.Context) ([]byte, time.Duration) {
		p := load(ctx)
		return p.update(), p.refresh
	})
	defer leave()
	beat := func() []byte { return event("beat", fmt.Sprint(time.Now().UnixMilli(), " ", assetVersion())) }
	beats := time.NewTicker(beatEvery)
	defer beats.Stop()
	for next := beat(); send(w, next) == nil; {
		select {
		case next = <-updates:
		case <-beats.C:
			if !who.cookieEnds.IsZero() && time.Now().After(who.cookieEnds) {
				return
			}
			next = beat()
		case <-admitted.Done():
			if r.Context().Err() == nil {
				_ = send(w, event("reload", "")) // if this is lost, the browser finds out when it reconnects
			}
			return
		}
	}
}

// update sends only the cause if the page cannot be read. The browser then greys
// what it has, and whatever was being typed there survives.
func (p page) update() []byte {
	if p.trouble != "" {
		return event("trouble", safetext.Escape(p.trouble))
	}
	html, err := p.render()
	if err != nil {
		return event("trouble", safetext.Escape(err.Error()))
	}
	return event("page", html)
}

// event encodes a server-sent event. data must hold no carriage return.
func event(name, data string) []byte {
	return []byte("event: " + name + "\ndata: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n")
}

// send writes an event to the browser at once.
func send(w http.ResponseWriter, event []byte) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return err
	}
	if _, err := w.Write(event); err != nil {
		return err
	}
	return control.Flush()
}
