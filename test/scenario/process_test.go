package scenario

import (
	"bufio"
	"cmp"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/cmd/sq/cli"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// playSQ makes the test binary act as sq, so that servers are real processes and
// are still watched by the race detector.
const playSQ = "SCENARIO_PLAYS_SQ"

func TestMain(m *testing.M) {
	if os.Getenv(playSQ) != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	// Most stories spend some time waiting for a lease to run out or for the next retry.
	// With the usual one test for each core, the cores would sit idle meanwhile. This only
	// changes the default, since m.Run parses the command line afterwards.
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sqCommand runs the sq that SQ_TEST_BINARY names, which costs far less than one that the race
// detector watches. Without that variable it runs the test binary.
func sqCommand(env []string, args ...string) *exec.Cmd {
	return commandOf(cmp.Or(os.Getenv("SQ_TEST_BINARY"), os.Args[0]), env, args...)
}

func commandOf(binary string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.Concat(gittest.Env(), env, []string{playSQ + "=1", "GORACE=atexit_sleep_ms=0"})
	return cmd
}

// A process is one "sq serve".
type process struct {
	w        *world
	services []string
	dataDir  string

	cmd    *exec.Cmd
	addr   string
	exited chan struct{}
	mu     sync.Mutex
	log    strings.Builder
}

var readyLine = regexp.MustCompile(`ready on http://([\d.]+:\d+)`)

// start returns once the process is serving.
func (p *process) start() {
	t := p.w.t
	t.Helper()
	args := slices.Concat([]string{"serve", "--config", p.w.config, "--data-dir", p.dataDir}, p.services)
	// The tests of the command and of the services run whole servers under the race detector, but few run a fleet.
	if len(p.services) > 0 {
		p.cmd = commandOf(os.Args[0], p.w.env, args...)
	} else {
		p.cmd = sqCommand(p.w.env, args...)
	}
	p.cmd.ExtraFiles = []*os.File{p.w.inherited}
	stderr, err := p.cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	p.exited = make(chan struct{})
	ready := make(chan string, 1)
	go func() {
		defer close(p.exited)
		for lines := bufio.NewReader(stderr); ; {
			line, err := lines.ReadString('\n')
			p.mu.Lock()
			p.log.WriteString(line)
			p.mu.Unlock()
			if match := readyLine.FindStringSubmatch(line); match != nil {
				ready <- match[1]
			}
			if err != nil {
				_ = p.cmd.Wait() // stop checks how it ended
				return
			}
		}
	}()
	select {
	case p.addr = <-ready:
	case <-p.exited:
		t.Fatalf("the server did not start:\n%s", p.output())
	case <-p.w.ctx.Done():
		t.Fatalf("the server never became ready:\n%s", p.output())
	}
	if len(p.services) == 0 || slices.Contains(p.services, "gateway") {
		p.w.connect(p.addr)
	}
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) signal(sig syscall.Signal) {
	require.NoError(p.w.t, p.cmd.Process.Signal(sig))
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// stop sends SIGTERM, and expects a clean exit.
func (p *process) stop() {
	p.w.t.Helper()
	p.signal(syscall.SIGTERM)
	<-p.exited
	assert.Zero(p.w.t, p.cmd.ProcessState.ExitCode(), "exit code after SIGTERM")
}
