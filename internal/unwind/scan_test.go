package unwind

import (
	"runtime"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

// Libraries that do have tables show how often a scan is right. It errs in the handlers of exceptions,
// which code without tables cannot have.
func TestScansAgreeWithTables(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("needs x86 libraries")
	}
	for _, library := range []string{"libc.so.6", "libstdc++.so.6"} {
		file, err := object.Open(strings.TrimSpace(testenv.New(t).Run("g++", "-print-file-name="+library).Stdout))
		if err != nil {
			t.Fatal(err)
		}
		m, _ := machinesOf("x86_64")
		const every = 101
		table, interpreter, text := cfi.EHFrame(file), new(cfi.Interpreter), file.Section(".text")
		var tried, agreed, wrong, n int
		for pc := text.Addr; pc < text.Addr+text.Size; n++ {
			in, _ := disasm.X86Operation(file.At(pc), 64)
			if row := interpreter.Row(table, pc); n%every == 0 && row != nil && in.Op.String() != "NOP" { // padding never runs
				tried++
				switch got, ok := m.scan(file, pc, false); {
				case !ok || row.CFA.Kind != cfi.InRegister || got.cfa.Register != row.CFA.Register:
				case got.cfa == row.CFA:
					agreed++
				default:
					wrong++
				}
			}
			pc += uint64(max(in.Len, 1))
		}
		file.Close()
		if t.Logf("%s: of %d addresses, %d agree and %d differ", library, tried, agreed, wrong); agreed < tried*85/100 || wrong > tried/100 {
			t.Fail()
		}
	}
}
