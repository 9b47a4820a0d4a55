package democmd

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

// suggestNow gives commands that work, as pasted, while the demo keeps serving.
func (d demo) suggestNow(requests []*pb.Request) {
	d.heading("The server is still running")
	d.view.Print("  Watch it at "+d.console(), "  Sample changes keep coming for a quarter of an hour.")
	d.heading("In another terminal, try")
	if self, err := os.Executable(); err == nil && !installed(self) {
		d.view.Print("  " + safetext.Line("alias sq="+view.ShellWord(view.ShellWord(self))))
	}
	if d.server != client.DefaultServer || os.Getenv("SQ_SERVER") != "" {
		d.view.Print("  export SQ_SERVER=" + d.server)
	}
	tips := []tip{{"sq land " + branchForUser + " --wait", "land one more branch"}}
	if i := slices.IndexFunc(requests, failedBuild); i >= 0 {
		tips = append(tips,
			tip{"sq explain " + requests[i].GetId(), "ask why it was turned away"},
			tip{"sq logs " + requests[i].GetId(), "read its build's output"})
	}
	d.suggest(append(tips, tip{"sq builds", "see what was built on top of what"}, tip{"sq quarantine add till.printer_status", "stop that test from failing builds"}, tip{"sq green", "print the commit to deploy"})...)
	d.suggest(tip{"git clone " + view.ShellWord(string(d.repo)), "then push a branch of your own"}) // too long to align
	d.view.Print("")
}

// suggestLater gives commands for when the demo has stopped.
func (d demo) suggestLater(again tip) {
	d.heading("Next")
	d.suggest(again, tip{"sq init", "write a config for a repository of your own"})
}

// A tip is a command and what it is for.
type tip struct{ command, purpose string }

func (d demo) suggest(tips ...tip) {
	rows := make([][]string, len(tips))
	for i, t := range tips {
		rows[i] = []string{d.view.Paint(screen.Cyan, safetext.Line(t.command)), d.view.Paint(screen.Faint, "# "+t.purpose)}
	}
	d.view.Print(screen.Indent("  ", screen.Columns(rows))...)
}

// keepServing shows the user's own requests until Ctrl-C.
func (d demo) keepServing(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	busy.Go(func() {
		if err := d.submitInBackground(ctx); err != nil && ctx.Err() == nil {
			d.view.Print("The sample changes have stopped: " + safetext.Line(err.Error()))
		}
	})
	tracker := d.view.Tracker()
	defer d.view.Animate(tracker.Table)()
	for r, err := range d.gateway.Follow(ctx, "", "", tracker.Connected) {
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		if r.GetSubmitter() != backgroundActor {
			tracker.Update(r)
		}
	}
	return nil
}

// installed reports whether typing sq runs this program. Under go run it does not.
func installed(self string) bool {
	path, _ := exec.LookPath("sq")
	onPath, errOnPath := os.Stat(path)
	running, errRunning := os.Stat(self)
	return errOnPath == nil && errRunning == nil && os.SameFile(onPath, running)
}
