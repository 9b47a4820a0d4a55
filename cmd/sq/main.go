// Command sq is SubmitQueue's server and its client.
package main

import (
	"os"

	"github.com/submitqueue/submitqueue/cmd/sq/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
