package main

import (
	"fmt"
	"os"
	"runtime/pprof"

	"github.com/submitqueue/submitqueue/cmd/sq/cli"
)

// profileVariable makes this program act as sq and write a CPU profile to the file
// that it names, so that the product needs no switch for profiling.
const profileVariable = "BENCH_PROFILE"

func playSQ(profile string) int {
	file, err := os.Create(profile)
	if err == nil {
		defer file.Close()
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 2
	}
	defer pprof.StopCPUProfile()
	return cli.Main(os.Args[1:])
}
