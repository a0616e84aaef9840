// Package symbol names the places in an object: the function, its inline chain and its source line.
package symbol

import (
	"cmp"
	"sync"

	"github.com/perfx/perfx/internal/dwarf"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/timeline"
)

// Resolver holds the symbol tables of one recording. It is safe for concurrent use.
type Resolver struct {
	Finder *locate.Finder
	Names  Names // set before the first call of Table

	// MonotonicClock says that the recording's times can be compared with a jitdump's. Set it before the first call of Table.
	MonotonicClock bool

	tables sync.Map // *timeline.Object to *Table

	inherited map[locate.Identity]*Table

	// Many objects may be one file: a program under several paths, or in many containers.
	indexes parallel.Memo[[2]*object.File, *elfIndex]
	debugs  parallel.Memo[[3]*object.File, *dwarf.Data]

	embedded func() map[objectKey]*embedded // nil if the recording has no names
}

// NewResolver returns a Resolver with no tables loaded.
func NewResolver(finder *locate.Finder) *Resolver { return &Resolver{Finder: finder} }

// Table returns an object's symbols, which the first call loads. It is never nil.
func (r *Resolver) Table(object *timeline.Object) *Table {
	value, ok := r.tables.Load(object)
	if !ok {
		value, _ = r.tables.LoadOrStore(object, cmp.Or(r.inheritance(object), &Table{Object: object, resolver: r}))
	}
	table := value.(*Table)
	table.loaded.Do(func() {
		table.Found = r.Finder.Find(object.Identity)
		if err := parallel.Guard(func() error { table.load(); return nil }); err != nil {
			table.Found.Reject(table.Source.Path, err)
			table.Source, table.index = locate.Source{}, nil
		}
		table.attachEmbedded()
	})
	return table
}
