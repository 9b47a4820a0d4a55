package democmd

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
)

// suggestNow gives commands that work, as pasted, while the demo keeps serving.
func (s show) suggestNow(requests []*pb.Request) {
	s.heading("The server is still running")
	s.view.Print("  Watch it at "+s.console(), "  Sample changes keep coming for a quarter of an hour.")
	s.heading("In another terminal, try")
	if self, err := os.Executable(); err == nil && !installed(self) {
		s.view.Print("  " + screen.Line("alias sq="+quote(quote(self))))
	}
	if s.server != client.DefaultServer || os.Getenv("SQ_SERVER") != "" {
		s.view.Print("  export SQ_SERVER=" + s.server)
	}
	tips := []tip{{"sq land " + spare + " --wait", "land one more branch"}}
	if i := slices.IndexFunc(requests, failedBuild); i >= 0 {
		tips = append(tips,
			tip{"sq explain " + requests[i].GetId(), "ask why it was turned away"},
			tip{"sq logs " + requests[i].GetId(), "read its build's output"})
	}
	s.suggest(append(tips, tip{"sq builds", "see what was built on top of what"}, tip{"sq green", "print the commit to deploy"})...)
	s.suggest(tip{"git clone " + quote(string(s.repo)), "then push a branch of your own"}) // too long to align
	s.view.Print("")
}

// suggestLater gives commands for when the demo has stopped.
func (s show) suggestLater(again tip) {
	s.heading("Next")
	s.suggest(again, tip{"sq init", "write a config for a repository of your own"})
}

// A tip is a command and what it is for.
type tip struct{ command, purpose string }

func (s show) suggest(tips ...tip) {
	rows := make([][]string, len(tips))
	for i, t := range tips {
		rows[i] = []string{s.view.Paint(screen.Cyan, screen.Line(t.command)), s.view.Paint(screen.Faint, "# "+t.purpose)}
	}
	s.view.Print(screen.Indent("  ", screen.Columns(rows))...)
}

// linger shows the user's own requests until Ctrl-C.
func (s show) linger(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	busy.Go(func() {
		if err := s.keepBusy(ctx); err != nil && ctx.Err() == nil {
			s.view.Print("The sample changes have stopped: " + screen.Line(err.Error()))
		}
	})
	board := s.view.Board()
	defer s.view.Animate(board.Table)()
	for r, err := range s.gateway.Follow(ctx, "", "", board.Connected) {
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		if r.GetSubmitter() != regulars {
			board.Update(r)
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

var plainWord = regexp.MustCompile(`^[\w./:@%+=-]+$`)

// quote makes text one word for a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
