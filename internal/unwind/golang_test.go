package unwind

import (
	"testing"

	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/gopcln"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

// Go's linker writes .debug_frame for debuggers, which makes it a second opinion on architectures that cannot run here.
func TestGoRulesAgreeWithDebugFrame(t *testing.T) {
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run(arch, func(t *testing.T) {
			t.Setenv("GOOS", "linux")
			t.Setenv("GOARCH", arch)
			file, err := object.Open(testenv.New(t).Compile("empty", "go", "testdata/empty.go"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			m, _ := machinesOf(arch)
			table, interpreter, compared := cfi.DebugFrame(file), new(cfi.Interpreter), 0
			functions := gopcln.Open(file)
			for f, more := functions.Func(file.Section(".text").Addr); more; f, more = functions.Func(f.End) {
				for pc := f.Entry; pc < f.End && !f.TopFrame(); pc += 4 {
					size, ok := f.SPDelta(pc)
					row := interpreter.Row(table, pc)
					if !ok || row == nil {
						continue
					}
					got, want := m.goFrame(int32(size)), m.fromRow(table, row)
					if compared++; got.cfa != want.cfa || got.ret != want.ret {
						t.Fatalf("%s+%#x: got %v %v, want %v %v", f.Name(), pc-f.Entry, got.cfa, got.ret, want.cfa, want.ret)
					}
				}
			}
			if compared < 50_000 {
				t.Errorf("compared only %d addresses", compared)
			}
		})
	}
}
