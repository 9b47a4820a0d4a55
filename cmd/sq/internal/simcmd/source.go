package simcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

// A source holds the flags that say where the workload comes from.
type source struct {
	trace, kind string
	history     sim.History
}

type workload struct {
	name  string
	trace sim.Trace
	// workers is 0 unless the workload comes with a size of CI.
	workers int
}

func (s source) load(cmd *cobra.Command, seed uint64) (workload, error) {
	given := slices.DeleteFunc([]string{s.trace, s.kind, s.history.Repo}, func(flag string) bool { return flag == "" })
	if len(given) != 1 {
		return workload{}, errors.New("give one of --trace, --kind and --from-git; try: sq sim --kind team")
	}
	if s.history.Repo != "" {
		trace, err := s.history.Trace(cmd.Context(), seed)
		return workload{name: "history of " + s.history.Repo + ", with invented durations and failures", trace: trace}, err
	}
	for _, flag := range []string{"commits", "depth", "build-time", "broken"} {
		if cmd.Flags().Changed(flag) {
			return workload{}, fmt.Errorf("--%s applies only to --from-git", flag)
		}
	}
	if s.trace != "" {
		return s.read(cmd)
	}
	for _, k := range sim.Kinds() {
		if k.Name == s.kind {
			return workload{k.Name, k.Generate(seed), k.Workers}, nil
		}
	}
	return workload{}, fmt.Errorf("there is no kind %q; choose from %s", s.kind, kindNames())
}

func (s source) read(cmd *cobra.Command) (workload, error) {
	name, in := "standard input", cmd.InOrStdin()
	if s.trace != "-" {
		file, err := os.Open(s.trace)
		if err != nil {
			return workload{}, err
		}
		defer file.Close()
		name, in = filepath.Base(s.trace), file
	}
	trace, err := sim.ReadTrace(in)
	if err != nil {
		return workload{}, fmt.Errorf("%s: %w", name, err)
	}
	return workload{name: name, trace: trace}, nil
}

func kindNames() string {
	var names []string
	for _, k := range sim.Kinds() {
		names = append(names, k.Name)
	}
	return strings.Join(names, ", ")
}
