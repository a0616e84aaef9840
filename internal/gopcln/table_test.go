package gopcln

import (
	"debug/elf"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

const oldGo = "/usr/lib/go-1.19/bin/go"

// build returns a program with DWARF, and a copy without it or symbols.
func build(t testing.TB, compiler string, flags ...string) (full, stripped string) {
	t.Helper()
	box := testenv.New(t)
	source, err := os.ReadFile("testdata/words.go")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testenv.Tool(t, compiler), slices.Concat([]string{"build", "-o", "full"}, flags, []string{box.Write("words.go", source)})...)
	cmd.Dir, cmd.Env = box.Dir, append(os.Environ(), "GOROOT=", "GOFLAGS=")
	if flags != nil {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1") // for the external linker, whatever the user has set
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, text)
	}
	box.Run("strip", "-o", "stripped", "full")
	return box.Path("full"), box.Path("stripped")
}

func open(t testing.TB, path string) *Table {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	table := Open(file)
	if table == nil {
		t.Fatal("no table was found")
	}
	return table
}

func TestStrippedProgramsEqualLLVM(t *testing.T) {
	for _, compiler := range []string{"go", oldGo} {
		for name, flags := range map[string][]string{
			"plain":   nil,
			"pie-lld": {"-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-fuse-ld=lld"},
		} {
			t.Run(filepath.Base(strings.TrimSuffix(compiler, "/bin/go"))+"/"+name, func(t *testing.T) {
				t.Parallel()
				if flags != nil {
					testenv.Tool(t, "gcc")
					testenv.Tool(t, "ld.lld")
				}
				full, stripped := build(t, compiler, flags...)
				// Go 1.19's own DWARF leaves out what is inlined into wrappers.
				compare(t, open(t, stripped), full, map[string]int{oldGo: 10}[compiler])
			})
		}
	}
}

func compare(t *testing.T, table *Table, full string, tolerance int) {
	addresses := testenv.CodeAddresses(t, full, 5000)
	compared, inlined, wrong := 0, 0, 0
	for i, want := range testenv.Symbolize(t, full, addresses) {
		f, ok := table.Func(addresses[i])
		if !ok || want[0].Line == 0 {
			continue // C, or padding
		}
		var frames []testenv.SourceFrame
		for _, frame := range f.AppendFrames(nil, addresses[i], true) {
			frames = append(frames, testenv.SourceFrame{Function: frame.Function, File: frame.File, Line: frame.Line})
		}
		if frames[0].File == "" {
			continue // padding
		}
		if compared++; len(frames) > 1 {
			inlined++
		}
		if !slices.EqualFunc(frames, want, func(got, want testenv.SourceFrame) bool {
			return baseName(got.Function) == baseName(want.Function) && got.Line == want.Line &&
				filepath.Base(got.File) == filepath.Base(want.File)
		}) {
			if wrong++; wrong <= 3 {
				t.Logf("%#x:\n got %v\nwant %v", addresses[i], frames, want)
			}
		}
	}
	if wrong > tolerance || compared < 4500 || inlined < 500 {
		t.Errorf("of %d chains, %d differ and %d are inlined", compared, wrong, inlined)
	}
}

// baseName drops what the table and the symbols spell differently: the ABI and type arguments.
func baseName(name string) string {
	name, _, _ = strings.Cut(strings.TrimSuffix(name, ".abi0"), "[")
	return strings.ReplaceAll(name, "·", ".")
}

func TestFuncsAndFrameSizes(t *testing.T) {
	full, stripped := build(t, "go")
	table, byName := open(t, stripped), map[string]Func{}
	for f := range table.all() {
		byName[string(f.Name())] = f
	}
	file, err := elf.Open(full)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	want := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "main.main" })]
	main, exit, call := byName["main.main"], byName["runtime.goexit"], byName["runtime.mcall"]
	if main.Entry != want.Value || main.End < want.Value+want.Size {
		t.Errorf("main.main is at %#x-%#x, want %+v", main.Entry, main.End, want)
	}
	atEntry, _ := main.SPDelta(main.Entry)
	inside, ok := main.SPDelta(main.Entry + 40)
	if !ok || atEntry != 0 || inside <= 0 || inside%8 != 0 {
		t.Errorf("the frame has %d bytes at entry and %d inside", atEntry, inside)
	}
	if !exit.TopFrame() || !call.SPWrite() || main.TopFrame() || main.SPWrite() {
		t.Error("the flags are misread")
	}
}

// all yields every function in order of address.
func (t *Table) all() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		for i := range t.count {
			if f, ok := t.function(i); ok && !yield(f) {
				return
			}
		}
	}
}
