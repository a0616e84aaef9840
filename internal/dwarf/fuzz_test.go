package dwarf

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

// everyCompanion offers one file in every role.
type everyCompanion []*object.File

func (e everyCompanion) Alternate() *object.File           { return e[0] }
func (e everyCompanion) Packages() []*object.File          { return e }
func (e everyCompanion) Splits(_, _ string) []*object.File { return e }

// seeds returns small programs, each with its companion file.
func seeds(f testing.TB) (pairs [][2][]byte) {
	const small = " -O2 -DSMALL -nostdlib -Wl,-N,--build-id=none,-e,checksum -static"
	for _, command := range []string{
		"gcc -gdwarf-2" + small, "gcc -gdwarf-5 -gz" + small, "clang -gdwarf-5 -gdwarf64" + small, "gcc -g -O2 -DSMALL -c",
		"gcc -gdwarf-4 -gsplit-dwarf" + small, "gcc -gdwarf-5 -gsplit-dwarf" + small,
	} {
		box := testenv.New(f)
		program := build(f, box, "program", command, "checksum.c")
		companion := program
		if parts, _ := filepath.Glob(box.Path("*.dwo")); len(parts) > 0 {
			if companion = parts[0]; strings.Contains(command, "dwarf-4") {
				box.Run("dwp", "-o", "program.dwp", companion)
				companion = box.Path("program.dwp")
			}
		}
		first, _ := os.ReadFile(program)
		second, _ := os.ReadFile(companion)
		pairs = append(pairs, [2][]byte{first, second})
	}
	return pairs
}

func FuzzData(f *testing.F) {
	for _, pair := range seeds(f) {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(askAnything)
}

func TestCorruptDebugSections(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	corrupt := func(image []byte) []byte {
		file, _ := object.Parse(image)
		sections := slices.DeleteFunc(file.Sections, func(s *object.Section) bool { return !strings.Contains(s.Name, ".debug_") || s.Size == 0 })
		image = slices.Clone(image)
		for range random.IntN(4) {
			s := sections[random.IntN(len(sections))]
			image[s.Offset+random.Uint64N(s.Size)] = []byte{0, 1, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(6)]
		}
		return image
	}
	for _, pair := range seeds(t) {
		for range 2000 {
			askAnything(t, corrupt(pair[0]), corrupt(pair[1]))
		}
	}
}

// assemble builds 16 bytes of code and a DWARF 4 unit over them, with a function (2) and an inlined call (3) to use.
func assemble(t *testing.T, entries, ranges string) (*Data, uint64) {
	box := testenv.New(t)
	box.Run("gcc", "-nostdlib", "-static", "-o", "program", box.Write("program.s", []byte(`
.globl _start
_start: .skip 16
.section .debug_abbrev
.byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0
.byte 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 0, 0
.byte 3, 0x1d, 1, 0x03, 0x08, 0x55, 0x0b, 0, 0, 0
.section .debug_info
.long 2f-1f
1: .short 4; .long 0; .byte 8
.byte 1; .quad _start; .byte 16
.byte 2; .quad _start; .byte 16
`+entries+`
.byte 0, 0
2:
.section .debug_ranges
`+ranges+`
.quad 0, 0
`)))
	d := open(t, box.Path("program"))
	return d, d.codeStart
}

func TestLimits(t *testing.T) {
	repeat := func(n int, text string) string { return fmt.Sprintf(".rept %d\n%s\n.endr\n", n, text) }
	nested := func(depth int) string { return repeat(depth, ".byte 3, 'f', 0, 0") + repeat(depth, ".byte 0") }
	if d, address := assemble(t, nested(maxEntryDepth-1), ".quad 0, 16"); len(d.Inlines(address)) != maxEntryDepth || d.Problem() != nil {
		t.Errorf("the deepest chain allowed has %d calls: %v", len(d.Inlines(address)), d.Problem())
	}
	if d, address := assemble(t, nested(maxEntryDepth), ".quad 0, 16"); d.Inlines(address) != nil || d.Problem() == nil {
		t.Error("a deeper chain is not refused")
	}
	// Read in full, these would be ten billion ranges.
	d, address := assemble(t, repeat(100_000, ".byte 3, 'f', 0, 0, 0"), repeat(100_000, ".quad 0, 16"))
	if d.Inlines(address) != nil || !errors.Is(d.Problem(), errBudget) {
		t.Errorf("a list shared by every entry gives: %v", d.Problem())
	}
}

func askAnything(t *testing.T, program, companion []byte) {
	file, err := object.Parse(program)
	other, otherErr := object.Parse(companion)
	if err != nil || otherErr != nil {
		return
	}
	for _, d := range []*Data{Open(file, everyCompanion{other}), OpenModule(file, everyCompanion{other}, map[int]uint64{1: 0})} {
		for offset := uint64(0); offset < 96; offset += 5 {
			for _, frame := range chain(d, d.codeStart+offset) {
				if frame.Line < 0 || len(frame.Function) > maxStringLength {
					t.Errorf("%#x: %+v", offset, frame)
				}
			}
		}
	}
}
