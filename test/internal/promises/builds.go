package promises

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A build is what one run of a build wrote of itself, as one line, when it ended.
type build struct {
	number   int64
	tree     entity.SHA
	exit     int
	settings Settings
	// moves is how often trunk had moved by then, which puts builds and pushes in order.
	moves int
	// began is how many builds had ended when it began, which puts builds in order.
	began int
}

// Settings numbers a version of the queue's build settings. A watch begins with 0.
type Settings int

// SettingsVariable tells a recorded build which [Settings] it runs under. The driver sets
// it in the settings themselves, in the command or in its environment.
const SettingsVariable = "SETTINGS_VERSION"

// A reconfiguration is the moment from which some settings are in force.
type reconfiguration struct {
	at       Moment
	settings Settings
}

// Reconfigured notes that from now on, only a pass under these settings may move trunk.
func (w *Witness) Reconfigured(s Settings) error {
	now, err := w.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reconfigurations = append(w.reconfigurations, reconfiguration{now, s})
	return err
}

// settingsAt returns the settings that were in force when trunk moved on from a moment.
func (t *trial) settingsAt(m Moment) (s Settings) {
	for _, r := range t.reconfigurations {
		if r.at <= m {
			s = r.settings
		}
	}
	return s
}

func (w *Witness) buildRecords() string { return filepath.Join(w.config.Remote, "build-records") }

// Recorded returns a build command that runs command and keeps a record of it.
func (w *Witness) Recorded(command string) string {
	record := fmt.Sprintf(`echo $SQ_BUILD_ID $? $built_tree ${%s:-0} $(wc -l <%s) $built_after >>%s`, SettingsVariable, quote(w.reflog()), quote(w.buildRecords()))
	return fmt.Sprintf(`built_tree=$(git rev-parse 'HEAD^{tree}') && built_after=$(wc -l <%s) && trap %s EXIT; %s`, quote(w.buildRecords()), quote(record), command)
}

// Sandbox returns the value of a config's sandbox key that lets a [Witness.Recorded] command
// keep its record, and write to further paths.
func (w *Witness) Sandbox(write ...string) string {
	value, _ := json.Marshal(map[string][]string{"read": {filepath.Dir(w.reflog())}, "write": append(write, w.buildRecords())}) // strings cannot fail
	return string(value)
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Built keeps the record of a build that is no shell command. Its runner calls this
// before it returns the verdict, and the build is taken to have run in that instant.
func (w *Witness) Built(number int64, tree entity.SHA, passed bool) error {
	moves, err := w.readMoves()
	if err != nil {
		return err
	}
	earlier, err := w.readBuilds()
	if err != nil {
		return err
	}
	records, err := os.OpenFile(w.buildRecords(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	exit := 1
	if passed {
		exit = 0
	}
	_, err = fmt.Fprintln(records, number, exit, tree, Settings(0), len(moves), len(earlier))
	return errors.Join(err, records.Close())
}

func (w *Witness) readBuilds() ([]build, error) {
	text, err := os.ReadFile(w.buildRecords())
	if err != nil {
		return nil, err
	}
	var builds []build
	// whole has, for each number of lines, how many of them are whole records.
	whole := []int{0}
	for line := range strings.Lines(string(text)) {
		var b build
		// A build that was being stopped may have lost its count of moves, and no
		// verdict came of it.
		if _, err := fmt.Sscan(line, &b.number, &b.exit, &b.tree, &b.settings, &b.moves, &b.began); err == nil {
			b.began = whole[b.began]
			builds = append(builds, b)
		}
		whole = append(whole, len(builds))
	}
	return builds, nil
}
