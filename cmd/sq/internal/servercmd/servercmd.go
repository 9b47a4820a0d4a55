// Package servercmd has the commands of sq that work from a config file and
// not through a server: init, setup, doctor, serve, migrate, backup and restore.
package servercmd

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
)

// Commands returns the commands, in the order that they are first needed.
func Commands() []*cobra.Command {
	return []*cobra.Command{initCommand(), setupCommand(), doctorCommand(), serveCommand(), migrateCommand(), backupCommand(), restoreCommand()}
}

func configFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("config", cmp.Or(os.Getenv("SQ_CONFIG"), "sq.yaml"), "the config `file` (or SQ_CONFIG)")
}
