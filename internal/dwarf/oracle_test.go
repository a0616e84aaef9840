package dwarf

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

const addressCount = 5000

// neighbours finds companion files where the build left them.
type neighbours struct{ main *object.File }

func existing(path string) []*object.File {
	if file, err := object.Open(path); err == nil {
		return []*object.File{file}
	}
	return nil
}

func (n neighbours) Alternate() *object.File {
	file, _ := object.Open(filepath.Join(filepath.Dir(n.main.Path), "shared.debug"))
	return file
}

func (n neighbours) Packages() []*object.File { return existing(n.main.Path + ".dwp") }

func (n neighbours) Splits(_, name string) []*object.File {
	return existing(filepath.Join(filepath.Dir(n.main.Path), filepath.Base(name)))
}

func open(t testing.TB, path string) *Data {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return Open(file, neighbours{file})
}

// chain leaves out the out-of-line function's name, which llvm-symbolizer takes from the symbol table, as perfx does.
func chain(d *Data, address uint64) (frames []testenv.SourceFrame) {
	position, _ := d.Line(address)
	calls := d.Inlines(address)
	for _, call := range calls[:max(len(calls)-1, 0)] {
		name := call.LinkageName
		if name == nil {
			name = call.Name
		}
		frames = append(frames, testenv.SourceFrame{Function: string(name), File: position.File, Line: position.Line})
		position = call.Site()
	}
	return append(frames, testenv.SourceFrame{File: position.File, Line: position.Line})
}

// expect compares the chains in a file with the oracle's for the same code, and needs some of them to be inlined.
func expect(t *testing.T, path string, addresses []uint64, want [][]testenv.SourceFrame) {
	t.Helper()
	d, wrong, inlined := open(t, path), 0, 0
	for i, address := range addresses {
		last := &want[i][len(want[i])-1]
		if last.Function = ""; last.Line == 0 && !strings.Contains(last.File, "/") {
			last.File = "" // from a file symbol, not from DWARF
		}
		got := chain(d, address)
		if len(got) > 1 {
			inlined++
		}
		// Padding between functions is in no unit, though a line table may pass over it.
		isPadding := want[i][0].File == "" && d.unitOf(address) == nil
		if !isPadding && !slices.EqualFunc(got, want[i], sameFrame) {
			if wrong++; wrong <= 3 {
				t.Errorf("%#x:\n got %v\nwant %v", address, got, want[i])
			}
		}
	}
	if wrong > 0 || inlined < len(addresses)/50 || d.Problem() != nil {
		t.Errorf("of %d chains, %d differ and %d are inlined; problem: %v", len(addresses), wrong, inlined, d.Problem())
	}
}

// sameFrame allows for llvm-symbolizer 14 putting a relative compilation directory in front of itself.
func sameFrame(got, want testenv.SourceFrame) bool {
	if !filepath.IsAbs(want.File) && want.File == filepath.Join(filepath.Dir(got.File), got.File) {
		want.File = got.File
	}
	return got == want
}

func expectOracle(t *testing.T, path string) {
	t.Helper()
	addresses := testenv.CodeAddresses(t, path, addressCount)
	expect(t, path, addresses, testenv.Symbolize(t, path, addresses))
}

// build compiles the test sources in the sandbox, so that .dwo files land there.
func build(t testing.TB, box *testenv.Sandbox, output, command string, sources ...string) string {
	t.Helper()
	words := append(strings.Fields(command), "-o", output)
	for _, source := range sources {
		path, err := filepath.Abs(filepath.Join("testdata", source))
		if err != nil {
			t.Fatal(err)
		}
		words = append(words, path)
	}
	box.Run(words[0], words[1:]...)
	return box.Path(output)
}

func buildShapes(t testing.TB, box *testenv.Sandbox, output, command string) string {
	t.Helper()
	return build(t, box, output, command+" -x c++", "shapes.cc", "checksum.c")
}

func TestSystemDebugFilesEqualLLVM(t *testing.T) {
	for _, pattern := range []string{"/usr/bin/python3.11", "/usr/lib/*-linux-gnu/libc.so.6"} {
		t.Run(filepath.Base(pattern), func(t *testing.T) {
			t.Parallel()
			var debugFile string
			if paths, _ := filepath.Glob(pattern); len(paths) > 0 {
				id := existing(paths[len(paths)-1])[0].BuildID
				debugFile = fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:])
			}
			if _, err := os.Stat(debugFile); err != nil {
				testenv.Missing(t, "the debug package of "+pattern)
			}
			expectOracle(t, debugFile)
		})
	}
}

func TestCompilerMatrixEqualsLLVM(t *testing.T) {
	for _, command := range []string{
		"g++ -O2 -gdwarf-2 -gstrict-dwarf",
		"g++ -O2 -gdwarf-3 -gz=zlib",
		"g++ -O3 -gdwarf-4 -fdebug-types-section -no-pie",
		"g++ -O2 -gdwarf-5 -gz=zlib",
		"g++ -O2 -gdwarf-5 -flto",
		"g++ -Os -g1",
		"clang++ -O2 -gdwarf-4 -gdwarf64",
		"clang++ -O2 -gdwarf-5 -gdwarf64 -ffunction-sections",
		"clang++ -O2 -gdwarf-5 -flto=thin -fuse-ld=lld",
		"clang++ -O2 -gline-tables-only",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			expectOracle(t, buildShapes(t, testenv.New(t), "shapes", command))
		})
	}
}

func TestOtherMachinesEqualLLVM(t *testing.T) {
	for _, target := range []string{"i386", "aarch64", "armv7a", "powerpc", "powerpc64"} {
		for _, version := range []string{"4", "5"} {
			t.Run(target+"/"+version, func(t *testing.T) {
				t.Parallel()
				command := "clang -O1 -shared -nostdlib -fuse-ld=lld --target=" + target + "-linux-gnu -gdwarf-" + version
				expectOracle(t, build(t, testenv.New(t), "checksum.so", command, "checksum.c"))
			})
		}
	}
}

func TestRustEqualsLLVM(t *testing.T) {
	t.Parallel()
	expectOracle(t, testenv.New(t).Compile("words", "rustc", "testdata/words.rs", "-g", "-O"))
}

// The oracle cannot read all of these forms, so its answer for the plain build of the same code stands in.
func TestRepackagedBuildsEqualPlain(t *testing.T) {
	for _, compiler := range []string{"g++ -O2 -gdwarf-4", "g++ -O2 -gdwarf-5", "clang++ -O2 -gdwarf-4", "clang++ -O2 -gdwarf-5"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			box := testenv.New(t)
			plain := buildShapes(t, box, "plain", compiler)
			addresses := testenv.CodeAddresses(t, plain, addressCount)
			want := testenv.Symbolize(t, plain, addresses)
			check := func(form, name string) {
				t.Run(form, func(t *testing.T) { expect(t, box.Path(name), addresses, want) })
			}
			for _, method := range []string{"zlib", "zlib-gnu", "zstd"} {
				box.Run("objcopy", "--compress-debug-sections="+method, plain, method)
				check(method, method)
			}

			buildShapes(t, box, "split", compiler+" -gsplit-dwarf")
			check("dwo", "split")
			packer := "llvm-dwp"
			if compiler == "g++ -O2 -gdwarf-4" {
				packer = "dwp"
			}
			parts, _ := filepath.Glob(box.Path("*.dwo"))
			if compiler != "g++ -O2 -gdwarf-5" { // neither packer reads gcc's DWARF 5
				box.Run(packer, append([]string{"-o", "split.dwp"}, parts...)...)
				box.Run("rm", parts...)
				check("dwp", "split")
			}

			if compiler == "clang++ -O2 -gdwarf-5" {
				return // dwz does not read it
			}
			for form, flags := range map[string][]string{"dwz": nil, "dwz-standard": {"--dwarf-5"}} {
				box.Run("cp", plain, form)
				box.Run("cp", plain, "twin")
				box.Run("dwz", append(flags, "-m", "shared.debug", form, "twin")...)
				check(form, form)
				box.Run("rm", "shared.debug")
				expectOnlyTrueNames(t, open(t, box.Path(form)), addresses, want)
			}
		})
	}
}

// expectOnlyTrueNames is for a file that lacks a companion: it must say so, and give no name that is wrong.
func expectOnlyTrueNames(t *testing.T, d *Data, addresses []uint64, want [][]testenv.SourceFrame) {
	t.Helper()
	for i, address := range addresses {
		if got := chain(d, address); len(got) > 1 && !slices.EqualFunc(got, want[i], func(a, b testenv.SourceFrame) bool {
			return a.Line == b.Line && strings.Contains(b.Function, a.Function)
		}) {
			t.Fatalf("%#x:\n got %v\nwant %v or nothing", address, got, want[i])
		}
	}
	if d.Problem() == nil {
		t.Error("the missing file is not reported")
	}
}

func TestSplitFileFromAnotherBuildIsNotUsed(t *testing.T) {
	box := testenv.New(t)
	const command = "gcc -g -gsplit-dwarf -shared"
	first := build(t, box, "checksum.so", command+" -O1", "checksum.c")
	box.Run("cp", first, "old.so")
	build(t, box, "checksum.so", command+" -O2 -Dmix=renamed", "checksum.c")
	d := open(t, box.Path("old.so"))
	for _, address := range testenv.CodeAddresses(t, box.Path("old.so"), 100) {
		if calls := d.Inlines(address); calls != nil {
			t.Fatalf("%#x is named %s", address, calls[0].Name)
		}
	}
	if problem := fmt.Sprint(d.Problem()); !strings.Contains(problem, "checksum.dwo is missing or from another build") {
		t.Errorf("the problem is given as: %s", problem)
	}
}

// The linker gives discarded code address 0, from where its DWARF covers real code.
func TestDiscardedCodeNamesNothing(t *testing.T) {
	for _, flags := range []string{"-gdwarf-4 -fuse-ld=bfd", "-gdwarf-5 -gz -fuse-ld=bfd", "-gdwarf-4 -fuse-ld=gold", "-gdwarf-5 -fuse-ld=lld"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			path := buildShapes(t, testenv.New(t), "shapes", "g++ -O1 -ffunction-sections -Wl,--gc-sections "+flags)
			d, live := open(t, path), 0
			for _, address := range testenv.CodeAddresses(t, path, addressCount) {
				calls := d.Inlines(address)
				position, _ := d.Line(address)
				inChecksum := len(calls) > 0 && string(calls[len(calls)-1].Name) == "checksum"
				if inChecksum {
					live++
				}
				if inChecksum != strings.HasSuffix(position.File, "checksum.c") || len(calls) > 0 && string(calls[len(calls)-1].Name) == "discarded" {
					t.Fatalf("%#x is at %v in %d calls", address, position, len(calls))
				}
			}
			if live == 0 {
				t.Error("no address is in checksum")
			}
		})
	}
}

func TestSourceDigest(t *testing.T) {
	path := build(t, testenv.New(t), "checksum.so", "clang -O1 -gdwarf-5 -shared", "checksum.c")
	source, err := os.ReadFile("testdata/checksum.c")
	if err != nil {
		t.Fatal(err)
	}
	position, _ := open(t, path).Line(testenv.CodeAddresses(t, path, 1)[0])
	if want := md5.Sum(source); !slices.Equal(position.MD5, want[:]) {
		t.Errorf("%s has digest %x, want %x", position.File, position.MD5, want)
	}
}

// A module is an object file that was never linked. Its chains must be those of the same code once linked.
func TestModuleEqualsLinkedCode(t *testing.T) {
	for _, command := range []string{"gcc -gdwarf-5 -gz", "gcc -gdwarf-4", "clang -gdwarf-5 --target=aarch64-linux-gnu"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			box := testenv.New(t)
			module := existing(build(t, box, "checksum.ko", command+" -O1 -c", "checksum.c"))[0]
			box.Run("ld.lld", "-shared", "-o", "linked", module.Path)
			const distance = 0x40
			d := OpenModule(module, neighbours{module}, map[int]uint64{slices.Index(module.Sections, module.Section(".text")): distance})
			linked, inlined := open(t, box.Path("linked")), 0
			for _, address := range testenv.CodeAddresses(t, box.Path("linked"), 500) {
				got, want := chain(d, address-linked.codeStart+ModuleBase+distance), chain(linked, address)
				if inlined += len(got) - 1; !slices.Equal(got, want) {
					t.Fatalf("%#x:\n got %v\nwant %v", address, got, want)
				}
			}
			if inlined == 0 {
				t.Error("nothing is inlined")
			}
		})
	}
}
