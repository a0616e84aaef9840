package tui

import (
	"debug/elf"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/view/annotate"
	"github.com/perfx/perfx/internal/view/text"
)

// machine makes profiles of this test's own code, in a thread with a hostile name.
type machine struct {
	history  *timeline.Timeline
	resolver *symbol.Resolver
	code     *elf.Section
}

func newMachine(t *testing.T) *machine {
	path, _ := os.Executable()
	file, err := elf.Open(path)
	if err != nil {
		t.Skip("needs to be an ELF file itself")
	}
	defer file.Close()
	m := &machine{timeline.New(), symbol.NewResolver(locate.NewFinder(locate.Options{Symfs: "/"}, locate.Origin{})), file.Section(".text")}
	m.history.Rename(abi.Comm{Pid: 1, Tid: 1, Name: "wide 界\x1b[2J\n"}, 0)
	m.history.Map(&abi.Mmap{Misc: abi.Misc(abi.ModeUser), Pid: 1, Tid: 1, Len: 1 << 30, Prot: abi.ProtExec, Path: path}, 0)
	return m
}

func (m *machine) snapshot(t *rapid.T) *Snapshot {
	const places = 7
	b, comm := new(profile.Builder), m.history.NewCursor().At(1, 1, 1).Comm
	for range rapid.IntRange(0, 30).Draw(t, "samples") {
		var stack []profile.FrameID
		for _, place := range rapid.SliceOfN(rapid.Uint64Range(0, places), 1, 6).Draw(t, "stack") {
			object := int32(0)
			if place == places {
				object = profile.NoObject
			}
			stack = append(stack, b.Intern(m.code.Offset+place*m.code.Size/places+64, object, 0, abi.ModeUser, false))
		}
		context := profile.Context{Event: rapid.Int32Range(0, 1).Draw(t, "event"), Pid: 1, Tid: rapid.Int32Range(1, 2).Draw(t, "tid"), Comm: comm}
		b.Add(b.InternContext(context), append(stack[:1:1], stack...), profile.Weight{Count: 1, Period: rapid.Uint64Range(0, 99).Draw(t, "period")})
	}
	p, err := profile.New(b, m.history, m.resolver, profile.Detail{})
	if err != nil {
		t.Fatal(err)
	}
	return &Snapshot{Profile: p}
}

func keyPress(name string) uv.KeyPressEvent {
	for _, code := range []rune{uv.KeyEnter, uv.KeyEscape, uv.KeyTab, uv.KeyUp, uv.KeyDown, uv.KeyLeft, uv.KeyRight, uv.KeyPgUp, uv.KeyPgDown, uv.KeyHome, uv.KeyEnd} {
		if key := (uv.KeyPressEvent{Code: code}); key.String() == name {
			return key
		}
	}
	return uv.KeyPressEvent{Code: rune(name[0]), Text: name[:1]}
}

// Keys, clicks, sizes and updates come in any order, also while a job is under way.
func TestTheScreenFitsWhateverHappens(t *testing.T) {
	m := newMachine(t)
	t.Chdir(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		sort, measures := rapid.SampledFrom([]string{"comm,dso,symbol", "symbol", "tid", "dso,sample", ""}).Draw(t, "sort"), "overhead_children,overhead"
		layout, _ := text.NewLayout(sort, rapid.SampledFrom([]string{"", "", "symbol,period"}).Draw(t, "fields"), measures)
		b := newBrowser(Options{
			Header: &perfdata.Header{Events: []*perfdata.Event{{Name: "one"}, {Name: "two", Index: 1, Leader: 1}}},
			Report: text.Report{Layout: layout, CallGraph: text.DefaultCallGraph(), Grouping: rapid.SampledFrom([]text.Grouping{text.GroupNone, text.GroupAll}).Draw(t, "grouping")},
			Query:  profile.Query{Keys: layout.Keys(), Children: rapid.Bool().Draw(t, "children")},
			Stacks: true, Listing: annotate.BrowserStyle(), Updates: make(chan *Snapshot), Zeroes: new(atomic.Bool),
		}, m.snapshot(t))
		b.width, b.height = 80, 24
		var pending job
		for range 80 {
			switch action := rapid.IntRange(0, 19).Draw(t, "action"); {
			case action == 19:
				b.width, b.height = rapid.IntRange(0, 120).Draw(t, "width"), rapid.IntRange(1, 40).Draw(t, "height")
			case action == 18:
				b.receive(m.snapshot(t))
			case action == 17:
				b.clickAt(rapid.IntRange(0, b.width).Draw(t, "x"), rapid.IntRange(0, b.height).Draw(t, "y"))
			case action > 8 && pending != nil:
				pending()()
				pending = nil
			default:
				b.press(keyPress(strings.Fields(rapid.SampledFrom(b.allBindings()).Draw(t, "key").keys)[0]))
			}
			if pending == nil {
				pending = b.nextJob()
			}
			lines := b.screen()
			for _, line := range lines {
				if len(lines) != b.height || ansi.StringWidth(line) > b.width || strings.Contains(line, "\x1b[2J") {
					t.Fatalf("%d lines on a screen of %dx%d, one of them %q", len(lines), b.width, b.height, line)
				}
			}
		}
	})
}
