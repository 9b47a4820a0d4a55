package scenario

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The caps under which each limit is tried: on the memory of every process, and on
// the time that a refusal takes.
const (
	memoryCap  = 512 << 20
	refusalCap = 2 * time.Second
)

// BenchmarkLimits gives the real binary the largest input of each kind, which must
// work, and times its refusal of larger ones.
func BenchmarkLimits(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("only Linux caps a process's memory")
	}
	var usual syscall.Rlimit
	require.NoError(b, syscall.Getrlimit(syscall.RLIMIT_DATA, &usual))
	require.NoError(b, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: usual.Max}))
	b.Cleanup(func() { assert.NoError(b, syscall.Setrlimit(syscall.RLIMIT_DATA, &usual)) })

	for _, limit := range []struct {
		name, words string
		// reach goes to the limit, and returns ways past it that each give what was said.
		reach func(*testing.B) []func() string
	}{
		{"config", "1 MiB", largestConfig},
		{"json", "1 MiB", largestJSON},
		{"grpc", "1048576", largestRPC},
		{"webhook", "25 MiB", largestWebhook},
		{"name", "255", longestName},
		{"stack", "100", tallestStack},
		{"commits", "10000", longestChange},
		{"requests", "50000", fullestQueue},
	} {
		b.Run(limit.name, func(b *testing.B) {
			excesses := limit.reach(b)
			var slowest time.Duration
			for b.Loop() {
				for _, exceed := range excesses {
					start := time.Now()
					assert.Contains(b, exceed(), limit.words)
					slowest = max(slowest, time.Since(start))
				}
			}
			assert.Less(b, slowest, refusalCap)
			b.ReportMetric(float64(slowest.Milliseconds()), "ms-slowest-refusal")
		})
	}
	b.Run("log", func(b *testing.B) {
		w := newWorld(b, setup{command: "echo the start; yes | head -c 600000000; echo the end"})
		for i := 0; b.Loop(); i++ {
			w.add(fmt.Sprint(i))
			log, _ := w.sq("logs", w.ends(w.land(fmt.Sprintf("git:///%d/%s", i, w.Head(fmt.Sprint(i)))), entity.Landed).Id)
			assert.InDelta(b, entity.MaxLogBytes, len(log), 1000)
			assert.True(b, strings.Contains(log[:1000], "the start") && strings.Contains(log[len(log)-1000:], "the end"))
		}
	})
}

func largestConfig(b *testing.B) []func() string {
	w := idleWorld(b)
	text, err := os.ReadFile(w.config)
	require.NoError(b, err)
	migrate := func(size int) string {
		require.NoError(b, os.WriteFile(w.config, append(text, strings.Repeat("#", size-len(text))...), 0o600))
		out, _ := sqCommand(nil, "migrate", "--config", w.config).CombinedOutput()
		return string(out)
	}
	require.NotContains(b, migrate(1<<20), "limit")
	require.FileExists(b, filepath.Join(w.dir, ".sq/sq.db"))
	return []func() string{
		func() string { return migrate(1<<20 + 1) },
		func() string {
			require.NoError(b, os.Truncate(w.config, 8<<30))
			out, _ := sqCommand(nil, "migrate", "--config", w.config).CombinedOutput()
			return string(out)
		},
	}
}

// spaces is an input without end.
type spaces struct{}

func (spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

// post sends text, padded with spaces to a size, and returns the status and the answer.
func (w *world) post(route, text string, size int64, header http.Header) string {
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, "http://"+w.addr+route, io.LimitReader(io.MultiReader(strings.NewReader(text), spaces{}), size))
	require.NoError(w.t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.t, err)
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // the server hangs up on the rest of a long request
	return response.Status + string(answer)
}

func largestJSON(b *testing.B) []func() string {
	w := newWorld(b, setup{})
	w.add("a")
	land := func(size int64) string { return w.post("/v1/requests", `{"changes": ["a"]}`, size, http.Header{}) }
	require.Contains(b, land(1<<20), "200 OK")
	w.allLand("main/1")
	return []func() string{func() string { return land(1<<20 + 1) }, func() string { return land(1 << 40) }}
}

func largestRPC(b *testing.B) []func() string {
	w := newWorld(b, setup{})
	w.add("a")
	land := func(size int) string {
		call := &pb.LandRequest{Changes: []string{"a"}}
		// A field that the server does not know takes two bytes for its tag and three for its length.
		call.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 999, protowire.BytesType), make([]byte, size-proto.Size(call)-5)))
		_, err := w.gateway.Land(w.ctx, call)
		return fmt.Sprint(err)
	}
	require.Equal(b, "<nil>", land(1<<20))
	w.allLand("main/1")
	return []func() string{func() string { return land(1<<20 + 1) }, func() string { return land(32 << 20) }}
}

func largestWebhook(b *testing.B) []func() string {
	w := newHubWorld(b)
	repo := w.hub.NewRepo("acme", "app")
	w.addQueue(repo, "token: "+w.hub.Token(repo.Name), `build: {command: "true"}`)
	w.start()
	const event = `{"repository": {"full_name": "acme/app"}}`
	mac := hmac.New(sha256.New, []byte(deliverySecret))
	_, err := io.CopyN(mac, io.MultiReader(strings.NewReader(event), spaces{}), 25<<20)
	require.NoError(b, err)
	deliver := func(size int64) string {
		return w.post("/webhooks/github", event, size, http.Header{
			"Content-Type": {"application/json"}, "X-Github-Event": {"push"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
		})
	}
	require.Contains(b, deliver(25<<20), "204")
	return []func() string{func() string { return deliver(25<<20 + 1) }, func() string { return deliver(1 << 40) }}
}

func (w *world) refusal(changes ...string) func() string {
	return func() string {
		_, err := w.gateway.Land(w.ctx, &pb.LandRequest{Changes: changes})
		return fmt.Sprint(err)
	}
}

func longestName(b *testing.B) []func() string {
	w, name := newWorld(b, setup{}), strings.Repeat("long/", 50)+"names"
	w.Write(name, gittest.Files{"a": "a"})
	w.allLand(w.land(name))
	return []func() string{w.refusal(name + "x"), w.refusal(strings.Repeat("x", 1<<19))}
}

// chain makes commits on trunk, each on the one before, and moves to each the branch
// that is named for its number.
func (w *world) chain(commits int, branch func(int) string) {
	var script strings.Builder
	for i, parent := 1, "refs/heads/main^0"; i <= commits; i, parent = i+1, fmt.Sprint(":", i) {
		fmt.Fprintf(&script, "commit refs/heads/%s\nmark :%d\ncommitter %s %d +0000\ndata <<END\nCommit %[2]d\nEND\nfrom %[5]s\nM 644 inline count\ndata <<END\n%[2]d\nEND\n",
			branch(i), i, gittest.Author, 1_800_000_000+i, parent)
	}
	w.Pipe(script.String(), "fast-import", "--quiet")
}

func tallestStack(b *testing.B) []func() string {
	w := newWorld(b, setup{})
	var names []string
	w.chain(entity.MaxChanges+1, func(i int) string {
		names = append(names, fmt.Sprint("step-", i))
		return names[i-1]
	})
	w.add("ahead")
	w.allLand(w.land("ahead"))
	w.allLand(w.land(names[:entity.MaxChanges]...))
	return []func() string{w.refusal(names...), w.refusal(slices.Repeat(names, 500)...)}
}

func longestChange(b *testing.B) []func() string {
	w := newWorld(b, setup{})
	w.chain(2*entity.MaxCommits+1, func(i int) string { return fmt.Sprint("long-", min(1, (i-1)/entity.MaxCommits)) })
	w.add("ahead")
	w.allLand(w.land("ahead"))
	w.allLand(w.land("long-0"))
	return []func() string{func() string { return w.ends(w.land("long-1"), entity.Rejected).Reason }}
}

func fullestQueue(b *testing.B) []func() string {
	w := newWorld(b, setup{fileGates: true})
	w.ctx = b.Context() // filling it takes longer than any story
	w.closeGate("orchestrator-start")
	head := w.add("a").Head
	uri := func(i int) string { return fmt.Sprintf("git:///branch-%d/%s", i, head) }
	var submitters errgroup.Group
	submitters.SetLimit(8)
	for i := range entity.MaxActiveRequests {
		submitters.Go(func() error {
			_, err := w.gateway.Land(w.ctx, &pb.LandRequest{Changes: []string{uri(i)}})
			return err
		})
	}
	require.NoError(b, submitters.Wait())
	return []func() string{w.refusal(uri(-1))}
}
