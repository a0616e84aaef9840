package symbol

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
	"github.com/perfx/perfx/internal/timeline"
)

const loadedAt = 0xffffffff9a400000

func tableOf(options locate.Options, origin locate.Origin, identity locate.Identity) *Table {
	origin.RecordedAt = time.Now()
	return NewResolver(locate.NewFinder(options, origin)).Table(&timeline.Object{Identity: identity})
}

func expectName(t *testing.T, table *Table, offset uint64, letter byte, name string) {
	t.Helper()
	if got, _ := table.Lookup(offset, 0); got.Name != name || table.Letter() != letter {
		t.Errorf("%#x is %c %q, want %c %q; rejected %v", offset, table.Letter(), got.Name, letter, name, table.Found.Rejected())
	}
}

func buildIDOf(t *testing.T, path string) string {
	t.Helper()
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(file.BuildID)
}

func kernelIdentity(id string) locate.Identity {
	return locate.Identity{Kind: locate.KindKernel, Path: locate.KernelName, BuildID: id, Start: loadedAt, RefSymbol: "_text", RefAddress: loadedAt}
}

func TestAKernelIsNamedWhereverKASLRPutIt(t *testing.T) {
	s := testenv.New(t)
	s.Write("text.ld", []byte("SECTIONS { .text 0x1000000 : { *(.text) } .notes : { *(.note.*) } }"))
	vmlinux := s.Compile("vmlinux", "gcc", "testdata/kernel.c", "-nostdlib", "-static", "-Wl,--build-id,-e,first,-T,"+s.Path("text.ld"))
	list := s.Write("kallsyms", []byte("ffffffff81000000 T _text\nffffffff81000040 t listed\n"))
	identity, foreign := kernelIdentity(buildIDOf(t, vmlinux)), locate.Origin{Hostname: "elsewhere", OSRelease: "5.0.0"}

	table := tableOf(locate.Options{Vmlinux: vmlinux}, foreign, identity)
	expectName(t, table, loadedAt+0x44, 'v', "second")
	if symbol, _ := table.Lookup(loadedAt+0x44, 0); symbol.Start != loadedAt+0x40 || table.Address(symbol.Start) != 0x1000040 || len(table.Code(symbol)) != 64 {
		t.Errorf("%+v is at %#x in the image", symbol, table.Address(symbol.Start))
	}

	s.Write("root/boot/vmlinux-5.0.0", []byte(s.Run("cat", vmlinux).Stdout))
	expectName(t, tableOf(locate.Options{Symfs: s.Path("root")}, foreign, identity), loadedAt+4, 'v', "first")

	table = tableOf(locate.Options{Symfs: s.Path("root"), Kallsyms: list}, foreign, identity)
	expectName(t, table, loadedAt+0x44, 'k', "listed")
	if address := table.Address(loadedAt + 0x44); address != 0x1000044 || !table.Source.Unverified {
		t.Errorf("with kallsyms, the image's address is %#x, and the source is %+v", address, table.Source)
	}

	table = tableOf(locate.Options{Vmlinux: vmlinux}, foreign, kernelIdentity("another kernel's id."))
	expectName(t, table, loadedAt+0x44, '!', "")
	if warnings := table.resolver.Finder.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "build id") {
		t.Errorf("warnings %q", warnings)
	}
}

func TestTheRunningKernelNamesOnlyItself(t *testing.T) {
	id, here := locate.RunningKernelID(), locate.ThisMachine()
	text, _ := os.ReadFile("/proc/kallsyms")
	if id == "" || !strings.Contains(string(text), " _text\n") || strings.Contains(string(text), "0000000000000000 T _text") {
		t.Skip("needs a kernel that shows its build id and its addresses")
	}
	if symbol, ok := tableOf(locate.Options{}, here, kernelIdentity(id)).Lookup(loadedAt+0x100000, 0); !ok || !strings.Contains(string(text), symbol.Name) {
		t.Errorf("another boot of this kernel: got %+v", symbol)
	}
	expectName(t, tableOf(locate.Options{}, here, kernelIdentity("another kernel's id.")), loadedAt+0x100000, '!', "")
	expectName(t, tableOf(locate.Options{}, here, kernelIdentity("")), loadedAt+0x100000, '!', "")

	// A killed perf leaves no header, so only the kernel's extent can tell that it is this one.
	list, _ := kallsyms.Parse(text)
	start, _ := list.Kernel.Address("_text")
	end, _ := list.Kernel.Address("_etext")
	for size, letter := range map[uint64]byte{end - start: 'k', end - start + 1: '!'} {
		identity := locate.Identity{Kind: locate.KindKernel, Start: start, Size: size, RefSymbol: "_text", RefAddress: start}
		if got := tableOf(locate.Options{}, locate.Origin{}, identity).Letter(); got != letter {
			t.Errorf("a kernel of %#x bytes: letter %c, want %c", size, got, letter)
		}
	}
}

func TestAModuleIsNamedFromItsFileOrFromTheRightBootsList(t *testing.T) {
	s := testenv.New(t)
	s.Write("tree/drivers/empty", nil)
	file := s.Compile("tree/drivers/my-disk.ko", "gcc", "testdata/kernel.c", "-nostdlib", "-r", "-Wl,--build-id")
	identity := locate.Identity{Kind: locate.KindModule, Path: "[my_disk]", BuildID: buildIDOf(t, file), Start: loadedAt, Size: 0x4000}
	foreign := locate.Origin{Hostname: "elsewhere", OSRelease: "5.0.0"}

	table := tableOf(locate.Options{Modules: s.Path("tree")}, foreign, identity)
	for offset, name := range map[uint64]string{4: "first", 0x44: "second", 0x84: "", 0x104: "rare"} {
		expectName(t, table, loadedAt+offset, 'K', name)
	}
	s.Run("xz", "--check=crc32", file)
	expectName(t, tableOf(locate.Options{Modules: s.Path("tree")}, foreign, identity), loadedAt+0x44, 'm', "second")

	sameBoot := s.Write("same", []byte("ffffffff9a400000 t listed\t[my_disk]\nffffffff9a400020 t foreign\t[other]\n"))
	expectName(t, tableOf(locate.Options{Kallsyms: sameBoot}, foreign, identity), loadedAt+0x44, 'k', "listed")
	otherBoot := s.Write("other", []byte("ffffffff9a3ff000 t listed\t[my_disk]\nffffffff9a400000 t shifted\t[my_disk]\n"))
	expectName(t, tableOf(locate.Options{Kallsyms: otherBoot}, foreign, identity), loadedAt+0x44, '!', "")
}

func TestAProcessOfAnotherWordSizeDoesNotGetThisVDSO(t *testing.T) {
	vdso, err := locate.RunningVDSO()
	if err != nil {
		t.Skip(err)
	}
	identity := locate.Identity{Kind: locate.KindVDSO, Path: locate.VDSOName, BuildID: locate.Identify(vdso), Narrow: true}
	expectName(t, tableOf(locate.Options{}, locate.ThisMachine(), identity), vdso.Section(".text").Offset, '!', "")
}
