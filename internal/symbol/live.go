package symbol

import (
	"slices"
	"time"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/timeline"
)

// reloadShare bounds the time spent on a large file that never stops growing: it is read for one part in this many.
const reloadShare = 10

// reading is when the files that describe generated code were read, and how they stood just before.
type reading struct {
	stamps []locate.Stamp
	at     time.Time
	took   time.Duration
}

func (t *Table) jitStamps() []locate.Stamp {
	var dump *locate.Identity
	if t.Object.Runtime != nil {
		dump = t.Object.Runtime.Dump
	}
	return t.Found.JITStamps(dump)
}

// ReloadGenerated makes the next call of Table read again what a running process has added to its perf map or jitdump.
// The names of a process that has ended stay as they are. It reports whether there is anything to read.
func (r *Resolver) ReloadGenerated() (changed bool) {
	r.Keep(func(object *timeline.Object) bool {
		if object.Kind != locate.KindJIT {
			return true
		}
		table := r.Table(object)
		if time.Since(table.read.at) < reloadShare*table.read.took {
			return true
		}
		stamps := table.jitStamps()
		same := len(stamps) < len(table.read.stamps) || slices.Equal(stamps, table.read.stamps)
		changed = changed || !same
		return same
	})
	return changed
}

// DropPages lets go of what has been read from the tables' files. A function's name is read only once.
func (r *Resolver) DropPages() {
	for object := range r.tables.Range {
		table := r.Table(object.(*timeline.Object))
		table.Source.File.DropPages()
		table.Found.Code.DropPages()
	}
}

// Keep frees the tables of all other objects than the wanted ones. Table loads them again if it must.
func (r *Resolver) Keep(wanted func(*timeline.Object) bool) {
	r.tables.Range(func(object, _ any) bool {
		if !wanted(object.(*timeline.Object)) {
			r.tables.Delete(object)
			if object.(*timeline.Object).Kind != locate.KindJIT { // the tables that stay hold on to their own
				r.indexes.Clear()
				r.debugs.Clear()
			}
		}
		return true
	})
}
