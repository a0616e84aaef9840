package dwarf

import (
	"os"
	"path/filepath"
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

func FuzzData(f *testing.F) {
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
		f.Add(first, second)
	}
	f.Fuzz(func(t *testing.T, program, companion []byte) {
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
	})
}
