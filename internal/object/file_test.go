package object_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/safefile"
	"github.com/perfx/perfx/internal/testenv"
)

const source = "testdata/calls.c"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestFilesOfEveryClassAndByteOrderReadAsDebugELFReadsThem(t *testing.T) {
	s := testenv.New(t)
	for _, target := range []string{"x86_64-linux-gnu", "i386-linux-gnu", "powerpc64-linux-gnu", "powerpc-linux-gnu"} {
		image := s.Freestanding(source, target, "-g", "-gz=zlib")
		got, want := must(object.Parse(image)), must(elf.NewFile(bytes.NewReader(image)))
		for i, section := range want.Sections {
			content, _ := section.Data()
			if ours := got.Sections[i]; ours.Name != section.Name || ours.Addr != section.Addr || !bytes.Equal(must(ours.Bytes()), content) {
				t.Errorf("%s: section %s differs", target, section.Name)
			}
		}
		for i, program := range want.Progs {
			if got.Programs[i] != program.ProgHeader {
				t.Errorf("%s: program header %v, want %v", target, got.Programs[i], program.ProgHeader)
			}
		}
		table := got.Symbols(elf.SHT_SYMTAB)
		for i, symbol := range must(want.Symbols()) {
			if ours := table.At(i + 1); string(table.Name(ours.NameAt)) != symbol.Name || ours.Value != symbol.Value || ours.Size != symbol.Size {
				t.Errorf("%s: symbol %v, want %v", target, ours, symbol)
			}
		}
		id := must(want.Section(".note.gnu.build-id").Data())[16:]
		s.Run("llvm-objcopy", "--strip-sections", "freestanding.so", "bare")
		s.Run("llvm-objcopy", "--rename-section=.note.gnu.build-id=.notes", "freestanding.so", "renamed")
		for _, name := range []string{"freestanding.so", "bare", "renamed"} {
			if file := must(object.Open(s.Path(name))); !bytes.Equal(file.BuildID, id) {
				t.Errorf("%s %s: build id %x, want %x", target, name, file.BuildID, id)
			}
		}
	}
}

func TestEveryKindOfCompressionGivesTheSameBytes(t *testing.T) {
	s := testenv.New(t)
	want := must(must(object.Parse(s.Freestanding(source, "x86_64-linux-gnu", "-g3", "-fdebug-macro"))).Section(".debug_str").Bytes())
	for _, method := range []string{"zlib-gnu", "zlib-gabi", "zstd"} {
		s.Run("objcopy", "--compress-debug-sections="+method, "freestanding.so", method)
		section := must(object.Open(s.Path(method))).Section(".debug_str")
		if got := must(section.Bytes()); !bytes.Equal(got, want) || section.Size >= uint64(len(want)) {
			t.Errorf("%s: %d stored bytes gave %d, want %d", method, section.Size, len(got), len(want))
		}
	}
	for _, tool := range []string{"xz", "gzip"} {
		path := s.Write("packed", []byte(s.Run(tool, "-c", "freestanding.so").Stdout))
		if got := must(must(object.Open(path)).Section(".debug_str").Bytes()); !bytes.Equal(got, want) {
			t.Errorf("a file packed by %s reads differently", tool)
		}
	}
}

func TestStubsAreNamedByWhereTheyJump(t *testing.T) {
	s := testenv.New(t)
	for _, build := range [][]string{
		{"x86_64-linux-gnu"}, {"x86_64-linux-gnu", "-fcf-protection"}, {"i386-linux-gnu"},
		{"aarch64-linux-gnu"}, {"aarch64-linux-gnu", "-mbranch-protection=standard", "-Wl,-z,pac-plt"},
	} {
		file := must(object.Parse(s.Freestanding(source, build[0], build[1:]...)))
		listing := s.Run("llvm-objdump", "-d", "-j", ".text", "freestanding.so").Stdout
		var names []string
		for _, section := range file.Sections {
			if !section.IsPLT() {
				continue
			}
			for _, stub := range section.Stubs() {
				names = append(names, string(stub.Name))
				caller := map[string]string{"labs": "<twice>:", "strlen": "<measure>:"}[string(stub.Name)]
				_, body, _ := strings.Cut(listing, caller)
				if body, _, _ = strings.Cut(body, ">:"); !strings.Contains(body, fmt.Sprintf("%#x <", stub.Start)) {
					t.Errorf("%v: %s does not call %s at %#x:%s", build, caller, stub.Name, stub.Start, body)
				}
			}
		}
		if slices.Sort(names); !slices.Equal(names, []string{"labs", "strlen"}) {
			t.Errorf("%v: stubs %q", build, names)
		}
	}
}

func TestStatedSizesAreBounded(t *testing.T) {
	s := testenv.New(t)
	image := s.Freestanding(source, "x86_64-linux-gnu", "-g3", "-fdebug-macro", "-gz=zlib")
	packed := []byte(s.Run("xz", "-c", "-T1", "freestanding.so").Stdout)

	section := must(object.Parse(image)).Section(".debug_str")
	binary.LittleEndian.PutUint64(image[section.Offset+8:], 1<<31)
	if _, err := section.Bytes(); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a section that claims 2 GB: %v", err)
	}

	block := packed[12:24]
	block[4] = 40 // a dictionary of 4 GB
	binary.LittleEndian.PutUint32(block[8:], crc32.ChecksumIEEE(block[:8]))
	if _, err := object.Open(s.Write("bomb.ko.xz", packed)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("an xz file that claims 4 GB: %v", err)
	}
}

func TestOnlyRegularFilesAreOpened(t *testing.T) {
	s := testenv.New(t)
	if err := syscall.Mkfifo(s.Path("fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{s.Path("fifo"), s.Dir, os.DevNull} {
		if _, err := object.Open(path); !errors.Is(err, safefile.ErrNotRegular) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAFileThatShrinksIsAnError(t *testing.T) {
	s := testenv.New(t)
	s.Freestanding(source, "x86_64-linux-gnu")
	file := must(object.Open(s.Path("freestanding.so")))
	s.Write("freestanding.so", nil)
	err := parallel.Guard(func() error {
		table := file.Symbols(elf.SHT_SYMTAB)
		table.Find("measure")
		return nil
	})
	if !errors.Is(err, parallel.ErrShrunk) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	s := testenv.New(f)
	for _, target := range []string{"x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu", "powerpc-linux-gnu"} {
		f.Add(s.Freestanding(source, target, "-g", "-gz=zlib"))
	}
	s.Freestanding(source, "x86_64-linux-gnu")
	s.Run("xz", "-k", "-0", "freestanding.so")
	s.Run("objcopy", "--add-section=.gnu_debugdata=freestanding.so.xz", "--add-gnu-debuglink=freestanding.so", "freestanding.so", "mini")
	f.Add(must(os.ReadFile(s.Path("mini"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse(data)
		if err != nil {
			return
		}
		for _, section := range file.Sections[:min(len(file.Sections), 64)] {
			_, _ = section.Bytes()
			file.At(section.Addr)
			file.Address(section.Offset)
			if section.IsPLT() {
				section.Stubs()
			}
		}
		table := file.Symbols(elf.SHT_SYMTAB)
		table.Find("_text")
		file.DebugLink()
		file.AltLink()
		file.KernelRelease()
		file.WithCodeOffsets()
		_, _ = file.MiniDebugInfo()
	})
}
