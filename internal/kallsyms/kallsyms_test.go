package kallsyms

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

const (
	sampleList = "ffffffff8100a0c0 t second\n" +
		"ffffffff81000000 T _stext\n" +
		"ffffffff81000000 T _text\n" +
		"ffffffff8100a0d0 r constant\n" +
		"ffffffffc00000b8 t $x\t[brd]\n" +
		"ffffffffc00000a0 t brd_probe\t[brd]\n" +
		"ffffffff8100b000 W last\n"
	sampleModules = "virtio_blk 32768 0 - Live 0xffffffffc00ab000 (OE)\nbrd 12288 2 a,b, Live 0xffffffffc0000000\n"
)

// variants returns a text as people save it.
func variants(text string) map[string]string {
	address := regexp.MustCompile(`(0x)?ffff[0-9a-f]+`)
	spell := func(format string) string {
		return address.ReplaceAllStringFunc(text, func(hex string) string {
			var value uint64
			_, _ = fmt.Sscanf(strings.TrimPrefix(hex, "0x"), "%x", &value)
			return fmt.Sprintf(format, value)
		})
	}
	return map[string]string{
		"clean": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": byteOrderMark + text,
		"blank lines": "\n" + strings.ReplaceAll(text, "\n", "\n \r\n"), "no last newline": strings.TrimSpace(text),
		"upper case": spell("%X"), "0x": spell("%#x"), "0X": spell("%#X"), "bare": spell("%x"),
		"spaces": strings.NewReplacer("\t", "   ", " ", "  ", "\n", " \n ").Replace(text),
	}
}

func TestSavedCopiesReadAsTheKernelsText(t *testing.T) {
	for name, text := range variants(sampleList) {
		list, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, query := range []struct {
			group   *Group
			address uint64
		}{
			{list.Kernel, 0xffffffff81000010}, {list.Kernel, 0xffffffff8100a0d4}, {list.Kernel, 0xffffffff8100b001},
			{list.Module("brd"), 0xffffffffc00000c0}, {list.Kernel, 0xffffffffc00000c0}, {list.Kernel, 0xffffffff80000000},
		} {
			if name, start, end, ok := query.group.Lookup(query.address); ok {
				got = append(got, fmt.Sprintf("%s+%#x/%#x", name, query.address-start, end-start))
			}
		}
		if want := []string{"_text+0x10/0xa0c0", "second+0x14/0xf40", "last+0x1/0x1000", "brd_probe+0x20/0x1f60"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	for name, text := range variants(sampleModules) {
		got, err := ParseModules([]byte(text))
		if want := []Module{{"virtio_blk", 0xffffffffc00ab000, 32768}, {"brd", 0xffffffffc0000000, 12288}}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestUnusableListsSayWhy(t *testing.T) {
	if _, err := Parse([]byte("0000000000000000 T _text\n0000000000000000 t other\n")); !errors.Is(err, ErrHidden) {
		t.Errorf("zero addresses: %v", err)
	}
	for text, want := range map[string]string{"\n": "empty", sampleList + "ffffffff81x T cut\n": "line 8", sampleModules: "line 1"} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := ParseModules([]byte(sampleList)); err == nil || !strings.Contains(err.Error(), "line 1") {
		t.Errorf("kallsyms as modules: %v", err)
	}
}

func TestLookupFindsTheNearestSymbolBelowInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		addresses := rapid.SliceOfN(rapid.Uint64Range(1, 200), 1, 40).Draw(t, "addresses")
		query := rapid.Uint64Range(0, 210).Draw(t, "query")
		var text, want string
		var best uint64
		for i, address := range addresses {
			text += fmt.Sprintf("%016x t f%d\n", address, i)
			if address <= query && address >= best {
				best, want = address, fmt.Sprint("f", i)
			}
		}
		list, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, _, _, _ := list.Kernel.Lookup(query); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestFollowAnswersBeforeTheListEnds(t *testing.T) {
	var text strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&text, "%016x T function%d\n", 0x1000+16*i, i)
	}
	reader, writer := io.Pipe()
	list, copied, completed := Follow(reader), new(strings.Builder), make(chan error)
	go func() { completed <- list.Complete(copied) }()
	_, _ = io.WriteString(writer, text.String())
	if name, _, _, _ := list.Kernel.Lookup(0x1000 + 16*5000); list.Err() != nil || name != "function5000" {
		t.Errorf("got %q, %v", name, list.Err())
	}
	_, _ = io.WriteString(writer, "ffffffffc0000000 t probe\t[brd]")
	writer.Close()
	if address, _ := list.Module("brd").Address("probe"); address != 0xffffffffc0000000 {
		t.Errorf("the module's symbol is at %#x", address)
	}
	if err := <-completed; err != nil || copied.String() != text.String()+"ffffffffc0000000 t probe\t[brd]" {
		t.Errorf("copied %d bytes of %d and a line, %v", copied.Len(), text.Len(), err)
	}

	list = Follow(io.NopCloser(io.MultiReader(strings.NewReader(text.String()), iotest.ErrReader(io.ErrClosedPipe))))
	err := list.Complete(io.Discard)
	if name, _, _, ok := list.Kernel.Lookup(0x1000 + 16*9000); ok || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("after a failed read: got %q, %v", name, err)
	}
}

func TestPackedNamesComeBackWhole(t *testing.T) {
	names := rapid.StringMatching(`(__pfx_){0,2}(a_long_common_start_){0,8}[ab_]{1,3}`)
	rapid.Check(t, func(t *rapid.T) {
		listed := rapid.SliceOfN(names, 1, 5*blockSymbols).Draw(t, "names")
		addressOf := func(i int) uint64 { return 1 + uint64(i*i*i)<<20 }
		var text string
		for i, name := range listed {
			text += fmt.Sprintf("%x t %s\n", addressOf(i), name)
		}
		list, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range listed {
			name, start, _, _ := list.Kernel.Lookup(addressOf(i) + 1)
			if next, _ := list.Kernel.Next(addressOf(i) - 1); name != want || start != addressOf(i) || next != start {
				t.Fatalf("symbol %d is %q at %#x, and the next is at %#x", i, name, start, next)
			}
		}
		for _, name := range append(listed, names.Draw(t, "other")) {
			first := slices.Index(listed, name)
			if address, ok := list.Kernel.Address(name); ok != (first >= 0) || ok && address != addressOf(first) {
				t.Fatalf("%q is symbol %d, but was found at %#x", name, first, address)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, sample := range []string{sampleList, sampleModules} {
		for _, text := range variants(sample) {
			f.Add([]byte(text), uint64(0xffffffff81000010))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, address uint64) {
		_, _ = ParseModules(text)
		list, err := Parse(text)
		if err != nil {
			return
		}
		if name, start, end, ok := list.Kernel.Lookup(address); ok && (len(name) == 0 || address < start || address >= end) {
			t.Errorf("%#x is not in %q, %#x to %#x", address, name, start, end)
		}
	})
}
