package health

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/submitqueue/submitqueue/platform/disk"
)

// A shortage is a disk with less free than both a share of its size and a fixed amount.
// Either alone would alarm too early: the share on a large disk, and the amount on a small one.
type shortage struct {
	verdict      verdict
	percent      int64
	bytes, files int64
}

var shortages = []shortage{{bad, 2, 128 << 20, 1 << 12}, {watch, 10, 2 << 30, 1 << 16}}

// disks judges the free space that the live nodes gave in their last heartbeats.
func (f fleet) disks() finding {
	var found []finding
	var least *disk.Room
	for _, m := range f.members {
		if !m.Live() {
			continue
		}
		// Two directories of a node are often on one disk, which is one fault.
		var short finding
		for _, room := range m.Disks {
			if least == nil || room.Bytes.Free < least.Bytes.Free {
				least = &room
			}
			if verdict, left := judgeRoom(room); verdict > short.verdict {
				short = finding{verdict: verdict, reason: fmt.Sprintf("%s has only %s free under %s", m.name(), left, oneLine(room.Dir))}
			}
		}
		if f.writeErr != nil {
			short.follows = checkDatabase
		}
		found = append(found, short)
	}
	if least == nil {
		return finding{reason: "no node reports one"}
	}
	return worst(found, "the fullest has "+formatBytes(least.Bytes.Free)+" free")
}

// judgeRoom returns the verdict on a disk, and how much is left of what it is short of.
func judgeRoom(room disk.Room) (_ verdict, left string) {
	for _, s := range shortages {
		switch {
		case room.Bytes.Free < min(room.Bytes.Total/100*s.percent, s.bytes):
			return s.verdict, formatBytes(room.Bytes.Free)
		case room.Files.Free < min(room.Files.Total/100*s.percent, s.files):
			return s.verdict, count(int(room.Files.Free), "inode")
		}
	}
	return ok, ""
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(n)) }
