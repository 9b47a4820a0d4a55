package filegate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumergate"
)

// A blocked delivery touches its record at every recheck, so one that is older
// than this was left by a process that died. Unlike a file lock or a process
// id, that test works across containers and shared folders. A record that is as far
// in the future was last touched before the clock was set back.
const abandonedAfter = 30 * consumergate.Recheck

func (g gate) parkedPath(e consumergate.Entry) string {
	return filepath.Join(g.dir, "parked", segment(e.Group), segment(e.Topic), strconv.FormatInt(e.MessageID, 10)+".json")
}

func (g gate) park(e consumergate.Entry) error {
	path, now := g.parkedPath(e), time.Now()
	if os.Chtimes(path, now, now) == nil {
		return nil
	}
	return writeJSON(path, e)
}

func (g gate) Leave(_ context.Context, e consumergate.Entry) error { return remove(g.parkedPath(e)) }

func (g gate) Parked(context.Context) ([]consumergate.Entry, error) {
	var entries []consumergate.Entry
	err := walk(filepath.Join(g.dir, "parked"), func(path string, info fs.FileInfo) error {
		if filepath.Ext(path) != ".json" {
			return nil
		}
		if time.Since(info.ModTime()).Abs() > abandonedAfter {
			_ = os.Remove(path) // a reader may lack the right; the record is unlisted either way
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var e consumergate.Entry
		if err := json.Unmarshal(text, &e); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		entries = append(entries, e)
		return nil
	})
	slices.SortFunc(entries, func(a, b consumergate.Entry) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.MessageID, b.MessageID))
	})
	return entries, err
}
