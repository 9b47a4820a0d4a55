package sweep

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
)

var (
	seedFlag    = flag.Uint64("seed", 9, "decides the order of turns and of a sample; 0 draws one, and the default makes a short story")
	storiesFlag = flag.String("stories", "", "run only the stories whose names match this expression")
	pointsFlag  = flag.String("points", "", "run the points whose names match this expression, in place of the usual few")
	forFlag     = flag.Duration("for", 0, "begin no more points after this long, shared between the stories and databases")
	runsFlag    = flag.Int("runs", 2*runtime.GOMAXPROCS(0), "the most runs at once; more than the cores, because some faults are waited out")
)

func TestSweep(t *testing.T) {
	// Thousands of runs need not each wait for a disk.
	if dir, err := os.MkdirTemp("/dev/shm", "sweep"); err == nil { //nolint:usetesting // t.TempDir cannot be told where
		t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
		t.Setenv("TMPDIR", dir)
	}
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64N(1e9) + 1
	}
	fmt.Printf("seed %d\n", seed)
	wanted, err := regexp.Compile(*storiesFlag)
	require.NoError(t, err)
	stories := slices.DeleteFunc(append(pullStories(), branchStory(t)), func(s story) bool { return !wanted.MatchString(s.name) })
	require.NotEmpty(t, stories, "no story matches %s", wanted)
	var shares time.Duration
	for _, s := range stories {
		shares += time.Duration(len(s.usual))
	}
	for _, s := range stories {
		for _, dialect := range slices.Sorted(maps.Keys(s.usual)) {
			if points := cmp.Or(*pointsFlag, s.usual[dialect]); points != "" {
				t.Run(s.name+"/"+string(dialect), func(t *testing.T) { sweep(t, s, dialect, seed, points, *forFlag/shares) })
			}
		}
	}
}

func sweep(t *testing.T, told story, dialect database.Dialect, seed uint64, points string, limit time.Duration) {
	started := time.Now()
	first := newStore(t, dialect)
	operations := newRun(t, told, first, seed, point{}).rehearse()
	if t.Failed() {
		return
	}
	all := pointsOf(told, operations)
	wanted, err := regexp.Compile(points)
	require.NoError(t, err)
	chosen := slices.DeleteFunc(slices.Clone(all), func(p point) bool { return !wanted.MatchString(p.String()) })
	require.NotEmpty(t, chosen, "no point matches %s; the operations are %s", wanted, operations)
	rand.New(rand.NewPCG(seed, 1)).Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })

	stores := []*store{first}
	for len(stores) < min(len(chosen)/8, *runsFlag) {
		stores = append(stores, newStore(t, dialect))
	}
	work := make(chan point)
	var workers sync.WaitGroup
	var passed, failed, missed atomic.Int64
	for _, s := range stores {
		workers.Go(func() {
			for p := range work {
				t.Run(p.String(), func(t *testing.T) {
					r := newRun(t, told, s, seed, p)
					defer func() {
						switch {
						case t.Failed():
							failed.Add(1)
							t.Logf("to run it again: make sweep STORIES=%s SEED=%d POINTS=%s", told.name, seed, p)
						case !r.fired:
							missed.Add(1)
							t.Errorf("the point was not reached, so the run did not go as the rehearsal did, from %s on", divergence(operations, r.operations))
						default:
							passed.Add(1)
						}
					}()
					r.tell()
				})
			}
		})
	}
	for i, p := range chosen {
		if i > 0 && limit > 0 && time.Since(started) > limit {
			break
		}
		work <- p
	}
	close(work)
	workers.Wait()
	fmt.Printf("%s on %s: %d operations have %d points; %d passed, %d failed, %d not reached, %d not run\n", told.name, dialect, len(operations), len(all),
		passed.Load(), failed.Load(), missed.Load(), int64(len(all))-passed.Load()-failed.Load()-missed.Load())
}

// divergence returns the first operation of a rehearsal that a run did not take.
func divergence(rehearsal, run []operation) operation {
	for i, o := range rehearsal {
		if i == len(run) || o != run[i] {
			return o
		}
	}
	return operation{}
}
