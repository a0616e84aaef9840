package symbol

import (
	"maps"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/timeline"
)

// IsPortable reports whether the table serves any recording that has an object of the same identity. One with no
// symbols does not, since another recording may bring them, and nor does one with names from its own recording.
func (t *Table) IsPortable() bool {
	return t.index != nil && !t.embeddedFirst && t.Object.BuildID != "" && t.Object.Kind != locate.KindJIT
}

// Inherit lets r use the portable tables that another recording's resolver has loaded or inherited.
// Call it before r is used, and once the other is done.
func (r *Resolver) Inherit(other *Resolver) {
	r.inherited = map[locate.Identity]*Table{}
	maps.Copy(r.inherited, other.inherited)
	for object := range other.tables.Range {
		if table := other.Table(object.(*timeline.Object)); table.IsPortable() {
			r.inherited[table.Object.Identity] = table
		}
	}
}

// inheritance returns the table that an object has from another recording, unless this one may have better names.
func (r *Resolver) inheritance(object *timeline.Object) *Table {
	table := r.inherited[object.Identity]
	if table != nil && table.isPoor() && r.embeddedOf(object) != nil {
		return nil
	}
	return table
}

// Adopt makes another resolver's table that of an object.
func (r *Resolver) Adopt(object *timeline.Object, table *Table) { r.tables.Store(object, table) }
