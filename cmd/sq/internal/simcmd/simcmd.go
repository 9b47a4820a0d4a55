// Package simcmd is sq sim, which replays a workload through the planner and the
// baselines and reports what each makes people wait and what it costs.
package simcmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

const defaultWorkers = 4

type settings struct {
	source
	workers         int
	flake           float64
	policy          string
	seed            uint64
	log, html, save string
	json            bool
}

// Command returns sq sim.
func Command() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "sim (--trace FILE | --kind KIND | --from-git REPO)",
		Short: "Compare queue policies on a workload, in virtual time",
		Long: `Replays a workload through the production planner and through models of other
merge queue designs. Nothing is built.

Wait is the time from arrival to landing, in build times: 1 is the floor.
Cost is worker time, where 1 is a single build of every change.
Wronged counts changes that were rejected though they would have passed.`,
		Example: `  sq sim --kind busy
  sq sim --from-git . --build-time 15m --workers 8 --html sizing.html
  sq sim --trace week.jsonl --workers 10 --policy planner --log events.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&s.trace, "trace", "", "read the workload from `FILE`, one JSON change a line (- for standard input)")
	f.StringVar(&s.kind, "kind", "", "generate a workload of this `KIND`: "+kindNames())
	f.StringVar(&s.history.Repo, "from-git", "", "take arrivals and targets from the history of `REPO`")
	f.IntVar(&s.workers, "workers", defaultWorkers, "how many builds may run at once; a kind has its own default")
	f.Float64Var(&s.flake, "flake", 0.02, "the chance that a build of good changes fails")
	f.StringVar(&s.policy, "policy", "", fmt.Sprintf("run only this one of %v", sim.Policies()))
	f.Uint64Var(&s.seed, "seed", 1, "fixes the flakes, and a generated workload")
	f.StringVar(&s.log, "log", "", "write the events to `FILE`; in a comparison, the planner's")
	f.StringVar(&s.html, "html", "", "chart wait and cost, from half to twice the workers, in `FILE`")
	f.StringVar(&s.save, "save", "", "write the workload to `FILE` as a trace")
	f.BoolVar(&s.json, "json", false, "print JSON: an object with --policy, and otherwise an array")
	f.IntVar(&s.history.Commits, "commits", 1000, "with --from-git: how many of the latest commits to take")
	f.IntVar(&s.history.Depth, "depth", 0, "with --from-git: how many directories name a target; 0 is the whole repository")
	f.DurationVar(&s.history.BuildTime, "build-time", 20*time.Minute, "with --from-git: the median build time")
	f.Float64Var(&s.history.Broken, "broken", 0.05, "with --from-git: the share of changes that are broken")
	return cmd
}

func (s *settings) run(cmd *cobra.Command) error {
	load, err := s.load(cmd, s.seed)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("workers") {
		s.workers = cmp.Or(load.workers, s.workers)
	}
	runs, err := s.runs()
	if err != nil {
		return err
	}
	if err := writeFile(s.save, load.trace.Write); err != nil {
		return err
	}
	all, err := runAll(cmd.Context(), screen.New(cmd.ErrOrStderr()), load.trace, runs)
	if err != nil {
		return err
	}
	results := slices.DeleteFunc(slices.Clone(all), func(r sim.Result) bool { return r.Workers != s.workers })
	title := fmt.Sprintf("%s: %d changes, flake %v, seed %d", load.name, len(load.trace), s.flake, s.seed)
	return errors.Join(
		s.print(cmd.OutOrStdout(), title, results),
		writeFile(s.log, results[0].WriteLog),
		writeFile(s.html, func(w io.Writer) error { return writeChart(w, title, all) }),
	)
}

// runs lists what to simulate, by policy and then by workers.
func (s *settings) runs() ([]sim.Options, error) {
	policies, sizes := sim.Policies(), []int{s.workers}
	if s.policy != "" {
		policies = []sim.Policy{sim.Policy(s.policy)}
	}
	if err := (sim.Options{Policy: policies[0], Workers: s.workers, Flake: s.flake}).Validate(); err != nil {
		return nil, err
	}
	if n := s.workers; s.html != "" {
		sizes = slices.Compact([]int{max(n/2, 1), n - n/4, n, n + n/2, 2 * n})
	}
	var runs []sim.Options
	for _, policy := range policies {
		for _, workers := range sizes {
			runs = append(runs, sim.Options{Policy: policy, Workers: workers, Flake: s.flake, Seed: s.seed})
		}
	}
	return runs, nil
}

func (s *settings) print(out io.Writer, title string, results []sim.Result) error {
	switch {
	case s.json && s.policy != "":
		return json.NewEncoder(out).Encode(results[0])
	case s.json:
		return json.NewEncoder(out).Encode(results)
	}
	var rows [][]string
	for _, r := range results {
		rows = append(rows, cells(r))
	}
	page := screen.New(out)
	page.Print(page.Paint(screen.Bold, safetext.Line(title)), "")
	page.Print(page.Table(headings(), rows)...)
	page.Print("", page.Paint(screen.Faint, legend))
	return page.Err()
}

const legend = "Wait is in build times, and a cost of 1 is one build of every change."

func headings() []string {
	return []string{"POLICY", "WORKERS", "WAIT", "P50", "P95", "COST", "BUILDS", "LANDED", "REJECTED", "WRONGED"}
}

func cells(r sim.Result) []string {
	row := []string{string(r.Policy), fmt.Sprint(r.Workers)}
	for _, figure := range []float64{r.Wait, r.P50, r.P95, r.Cost} {
		row = append(row, fmt.Sprintf("%.2f", figure))
	}
	for _, count := range []int{r.Builds, r.Landed, r.Rejected, r.Wronged} {
		row = append(row, fmt.Sprint(count))
	}
	return row
}

// writeFile does nothing if the path is empty.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
