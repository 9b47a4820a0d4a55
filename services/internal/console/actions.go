package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	maxFormBytes = 1 << 20
	// anonymous is the actor where there are no tokens. A token's name replaces it.
	anonymous = "console"
)

// An action turns a form into one RPC.
type action func(context.Context, url.Values) (outcome, error)

// An outcome is the page that shows what an action did, and what to say of it.
type outcome struct {
	Location string `json:"location"`
	Notice   string `json:"notice"`
}

func (c *console) actions() map[string]action {
	return map[string]action{
		"land": c.land, "cancel": c.cancel, "retry": c.retry,
		"freeze": c.freeze, "unfreeze": c.unfreeze,
		"pause": c.pause, "resume": c.resume, "close-gate": c.closeGate, "open-gate": c.openGate, "replay": c.replay,
		"add-quarantine": c.addQuarantine, "remove-quarantine": c.removeQuarantine,
	}
}

// wantsJSON reports whether the page's script sent the form. It asks for JSON so that,
// after a refusal, the form still has what was typed.
func wantsJSON(r *http.Request) bool { return r.Header.Get("Accept") == "application/json" }

func (c *console) serveAction(act action) handler {
	return func(w http.ResponseWriter, r *http.Request, who viewer) {
		var done outcome
		err := r.ParseForm()
		if err != nil {
			err = entity.Errorf(entity.ErrInvalid, "the form is malformed, or over the limit of 1 MiB")
		} else {
			done, err = act(who.calling(r.Context()), validText(r.PostForm))
		}
		if err != nil {
			c.refuse(w, r, who, err)
			return
		}
		// A gate or a pause makes no event, so the queues' and the fleet's pages are woken here.
		c.live.wake(func(subject entity.RequestID) bool { return subject.Number == 0 })
		if wantsJSON(r) {
			writeJSON(w, http.StatusOK, done)
		} else {
			http.Redirect(w, r, done.Location, http.StatusSeeOther)
		}
	}
}

// validText makes a form's values valid UTF-8, as protobuf demands, and turns CRLF into LF.
func validText(form url.Values) url.Values {
	for name := range form {
		form.Set(name, strings.ToValidUTF8(strings.ReplaceAll(form.Get(name), "\r\n", "\n"), "\uFFFD"))
	}
	return form
}

func (c *console) refuse(w http.ResponseWriter, r *http.Request, who viewer, err error) {
	code, cause := diagnose(err)
	if wantsJSON(r) {
		writeJSON(w, code, outcome{Notice: safetext.Escape(sentence(cause))})
		return
	}
	writePage(w, c.frame(who, "", ""), page{Title: "That did not work", Data: problem{Tone: "bad", Cause: cause}, template: "problem", code: code})
}

func writeJSON(w http.ResponseWriter, code int, o outcome) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(o) // fails only if the browser has left
}

func (c *console) land(ctx context.Context, form url.Values) (outcome, error) {
	priority, err := strconv.ParseInt(cmp.Or(form.Get("priority"), "0"), 10, 32)
	if err != nil {
		return outcome{}, entity.Errorf(entity.ErrInvalid, "the priority must be a whole number")
	}
	queue, changes := form.Get("queue"), strings.Fields(form.Get("changes"))
	if form.Has("try") {
		r, err := c.gateway.Try(ctx, &pb.TryRequest{Queue: queue, Changes: changes, Strategy: form.Get("strategy"), Actor: anonymous})
		return outcome{Location: link("/requests/", r.GetId())}, err
	}
	var hotfix *bool // an unticked box leaves an active hotfix as it is
	if form.Has("hotfix") {
		hotfix = new(true)
	}
	r, err := c.gateway.Land(ctx, &pb.LandRequest{
		Queue: queue, Changes: changes, Hotfix: hotfix,
		Strategy: form.Get("strategy"), Priority: int32(priority), Message: form.Get("message"), Actor: anonymous,
	})
	return outcome{Location: link("/requests/", r.GetId())}, err
}

func (c *console) retry(ctx context.Context, form url.Values) (outcome, error) {
	r, err := c.gateway.Retry(ctx, &pb.RetryRequest{Id: form.Get("request"), Actor: anonymous})
	return outcome{Location: link("/requests/", r.GetId())}, err
}

func (c *console) cancel(ctx context.Context, form url.Values) (outcome, error) {
	answer, err := c.gateway.Cancel(ctx, &pb.CancelRequest{Id: form.Get("request"), Reason: form.Get("reason"), Actor: anonymous})
	notices := map[string]string{
		"cancelled": sentence(answer.GetRequest().GetReason()),
		"too_late":  "Too late to cancel: its push was handed over, or it has ended.",
		"pending":   "The cancel is stored. The orchestrator has yet to act on it.",
	}
	return outcome{link("/requests/", answer.GetRequest().GetId()), notices[answer.GetVerdict()]}, err
}

func (c *console) pause(ctx context.Context, form url.Values) (outcome, error) {
	answer, err := c.gateway.Pause(ctx, &pb.PauseRequest{Queue: form.Get("queue"), Reason: form.Get("reason"), Actor: anonymous})
	return pauseOutcome(answer, "paused"), err
}

func (c *console) resume(ctx context.Context, form url.Values) (outcome, error) {
	answer, err := c.gateway.Resume(ctx, &pb.ResumeRequest{Queue: form.Get("queue"), Actor: anonymous})
	return pauseOutcome(answer, "resumed"), err
}

func pauseOutcome(answer *pb.PauseResponse, done string) outcome {
	if answer.GetPending() {
		return outcome{"/operations", "That is recorded. The orchestrator has yet to act on it."}
	}
	return outcome{"/operations", fmt.Sprintf("Queue %s is %s.", answer.GetQueue().GetName(), done)}
}

func (c *console) closeGate(ctx context.Context, form url.Values) (outcome, error) {
	_, err := c.gateway.CloseGate(ctx, &pb.CloseGateRequest{
		Group: form.Get("group"), Partition: form.Get("partition"), Reason: form.Get("reason"), Actor: anonymous,
	})
	return outcome{"/operations", "The gate is closed."}, err
}

func (c *console) openGate(ctx context.Context, form url.Values) (outcome, error) {
	_, err := c.gateway.OpenGate(ctx, &pb.OpenGateRequest{Group: form.Get("group"), Partition: form.Get("partition"), Actor: anonymous})
	return outcome{"/operations", "The gate is open."}, err
}

func (c *console) replay(ctx context.Context, form url.Values) (outcome, error) {
	id, err := strconv.ParseInt(form.Get("letter"), 10, 64)
	if err != nil {
		return outcome{}, entity.Errorf(entity.ErrInvalid, "a dead letter's id is a number")
	}
	_, err = c.gateway.ReplayDeadLetter(ctx, &pb.ReplayDeadLetterRequest{Id: id, Actor: anonymous})
	return outcome{"/operations", "The message is back with its stage."}, err
}
