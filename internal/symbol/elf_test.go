package symbol

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

func TestChoiceAmongAliasesAndLabels(t *testing.T) {
	s := testenv.New(t)
	for _, target := range []string{"x86_64-linux-gnu", "aarch64-linux-gnu", "powerpc-linux-gnu"} {
		file, err := object.Parse(s.Freestanding("testdata/aliases.c", target))
		if err != nil {
			t.Fatal(err)
		}
		table, index := file.Symbols(elf.SHT_SYMTAB), newELFIndex(file, file, ShortNames)
		origin, _ := table.Find("origin")
		for i, want := range []string{"strong", "global", "plain", "lengthy", "outer", "inner_label", "sizeless", "space::work"} {
			if got, _ := index.lookup(origin.Value+uint64(16*i+12), 0); got.Name != want {
				t.Errorf("%s: function %d is %q, want %q", target, i, got.Name, want)
			}
		}
	}
}

func TestSortByAddressIsAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []elfEntry
		for i, address := range rapid.SliceOf(rapid.Uint64()).Draw(t, "addresses") {
			entries = append(entries, elfEntry(address<<distanceShift)|elfEntry(i))
		}
		want := slices.Clone(entries)
		slices.SortStableFunc(want, func(a, b elfEntry) int { return cmp.Compare(a.distance(), b.distance()) })
		if got := sortByAddress(entries); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

var demanglings = []struct{ mangled, short, full string }{
	{"main", "main", "main"},
	{"_Zebra", "_Zebra", "_Zebra"},
	{"_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector<int, std::allocator<int> >::size", "std::vector<int, std::allocator<int> >::size() const"},
	{"_ZN5space4workEi.cold", "space::work", "space::work(int) [clone .cold]"},
	{"_ZN5space4workEi@@V1", "space::work@@V1", "space::work(int)@@V1"},
	{"_ZN3log10__CALLSITE17h0123456789abcdefE", "log::__CALLSITE", "log::__CALLSITE"},
	{"_ZN4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.123", "main::{{closure}}", "main::{{closure}}"},
	{"_RINvC3app3runuE", "app::run::<()>", "app::run::<()>"},
	{"_RNvNCNvC3app4seed012unit_variant", "app::seed::{closure#0}::unit_variant", "app::seed::{closure#0}::unit_variant"},
	{"_RNvNCNvC3app4seed010ten_letter", "app::seed::{closure#0}::ten_letter", "app::seed::{closure#0}::ten_letter"},
}

func TestDemangle(t *testing.T) {
	for _, d := range demanglings {
		for names, want := range map[Names]string{ShortNames: d.short, FullNames: d.full, MangledNames: d.mangled} {
			if got := names.Demangle(d.mangled); got != want {
				t.Errorf("%s: got %q, want %q", d.mangled, got, want)
			}
		}
	}
}

func TestDemangleStopsANameThatDoubles(t *testing.T) {
	name := "_Z1f1pIiiE"
	for _, digit := range "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		name += strings.ReplaceAll("S_IS#_S#_E", "#", string(digit))
	}
	if got := FullNames.Demangle(name); len(got) > 1<<maxDemangledBits {
		t.Errorf("got %d bytes", len(got))
	}
}

func FuzzDemangle(f *testing.F) {
	for _, d := range demanglings {
		f.Add(d.mangled)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name != "" && (ShortNames.Demangle(name) == "" || FullNames.Demangle(name) == "") {
			t.Errorf("%q lost its name", name)
		}
	})
}

func FuzzELFIndex(f *testing.F) {
	s := testenv.New(f)
	for _, target := range []string{"x86_64-linux-gnu", "aarch64-linux-gnu", "i386-linux-gnu"} {
		f.Add(s.Freestanding("testdata/aliases.c", target))
	}
	f.Add(s.Freestanding("testdata/aliases.c", "x86_64-linux-gnu", "-c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := object.Parse(data)
		if err != nil {
			return
		}
		index := newELFIndex(file, file, ShortNames)
		for _, section := range file.Sections[:min(len(file.Sections), 32)] {
			for _, address := range []uint64{section.Addr, section.Addr + section.Size/2, section.Addr + section.Size - 1} {
				if symbol, ok := index.lookup(address, 0); ok && address-symbol.Start >= symbol.End-symbol.Start {
					t.Errorf("%#x is not in %+v", address, symbol)
				}
				moduleCode(file, address)
			}
		}
	})
}
