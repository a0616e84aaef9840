// Package dwarf answers two questions about an address, from DWARF 2 to 5: which source line it belongs to, and
// which calls were inlined there. It follows dwz alternate files and split DWARF.
//
// Nothing is read until a question needs it: a section is inflated, a unit indexed and a function decoded on
// first use, and each only once. What is found to be damaged gives no answer, and is reported by Problem.
package dwarf

import (
	"debug/elf"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
)

const (
	// Entries may share range lists and abbreviations, so a small file could cost quadratic time and memory.
	// All such reading is charged to a budget in proportion to the sections' sizes.
	budgetPerByte = 8
	budgetFloor   = 1 << 20

	maxStringLength = 1 << 16
)

var (
	errDamaged = errors.New("its DWARF is damaged or in a form that perfx does not read")
	errBudget  = errors.New("its DWARF repeats the same lists more often than any compiler does")
)

// Companions finds the other files that hold part of a file's DWARF. Each is asked for only when it is needed.
type Companions interface {
	// Alternate returns the file into which dwz moved shared entries, or nil.
	Alternate() *object.File
	// Packages returns the .dwp files that may belong to the file.
	Packages() []*object.File
	// Splits returns the files that may be the named .dwo.
	Splits(compileDir, name string) []*object.File
}

// Data is the DWARF of one program. It is safe for concurrent use, under parallel.Guard.
type Data struct {
	main       *file
	companions Companions
	alternate  func() *file
	packages   func() []*splitPackage
	unitSpans  func() spans // to indexes of main.units
	lineTables func() *lineTables

	layout             map[int]uint64 // of a module
	codeStart, codeEnd uint64
	budget             atomic.Int64
	problem            atomic.Pointer[error]
}

// Open prepares to read a file's DWARF.
func Open(source *object.File, companions Companions) *Data {
	d := &Data{companions: companions, codeStart: math.MaxUint64}
	d.budget.Store(budgetFloor)
	for _, s := range source.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 {
			d.codeStart, d.codeEnd = min(d.codeStart, s.Addr), max(d.codeEnd, s.Addr+s.Size)
		}
	}
	d.main = d.newFile(source, "")
	d.alternate = sync.OnceValue(d.openAlternate)
	d.packages = sync.OnceValue(d.openPackages)
	d.unitSpans = sync.OnceValue(d.indexUnits)
	d.lineTables = sync.OnceValue(d.listLineTables)
	return d
}

// Problem returns the first reason why a question so far went unanswered, other than that the DWARF has no answer.
func (d *Data) Problem() error {
	if problem := d.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

func (d *Data) fail(err error) {
	if err != nil {
		d.problem.CompareAndSwap(nil, &err)
	}
}

// spend charges for reading n bytes, and reports whether the budget allows it.
func (d *Data) spend(n uint64) bool {
	if d.budget.Add(-int64(n)) < 0 {
		d.fail(errBudget)
		return false
	}
	return true
}

// isCode tells real addresses from those that a linker leaves in the DWARF of code that it discarded: 0, 1 or -1.
func (d *Data) isCode(address uint64) bool { return d.codeStart <= address && address < d.codeEnd }

func (d *Data) openAlternate() *file {
	source := d.companions.Alternate()
	if source == nil {
		d.fail(errors.New("the file into which dwz moved part of its DWARF was not found; install the package that holds it"))
		return nil
	}
	return d.newFile(source, "")
}

// PrepareInlines does the work that the first call of Inlines would do, on all cores.
func (d *Data) PrepareInlines() { d.unitSpans() }

// PrepareLines does the work that the first call of Line would do, on all cores.
func (d *Data) PrepareLines() {
	if d.main.infoIsCompressed {
		d.lineTables().everySpan()
	} else {
		d.unitSpans()
	}
}

// inflate loads sections side by side.
func (d *Data) inflate(sections ...section) {
	d.fail(parallel.Each(len(sections), func(_, i int) error {
		sections[i]()
		return nil
	}))
}

func (d *Data) indexUnits() spans {
	f := d.main
	d.inflate(f.info, f.abbrev, f.rangeLists, f.ranges, f.strings, f.addresses)
	var index spans
	for i, u := range f.units() {
		if !u.load() {
			continue
		}
		if index = u.appendRanges(index, u.root, uint32(i)); u.version == 2 && !u.root[atRanges].present() && u.root[atLowPC].present() {
			// Strict DWARF 2 cannot say where a unit of several sections is, but its line table does.
			index = u.lineTable().appendSequences(index, uint32(i))
		}
	}
	return index.sorted()
}
