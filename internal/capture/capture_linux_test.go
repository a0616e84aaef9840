package capture

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/event"
)

func TestRingDeliversRecordsAcrossItsEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &ring{control: new(unix.PerfEventMmapPage), data: make([]byte, 512)}
		for range 20 {
			var want, got []byte
			for _, words := range rapid.SliceOfN(rapid.IntRange(0, 15), 0, 4).Draw(t, "sizes") {
				want = abi.Header{Type: abi.RecordSample, Size: uint16(8 + 8*words)}.Append(want, abi.Native)
				want = append(want, rapid.SliceOfN(rapid.Byte(), 8*words, 8*words).Draw(t, "body")...)
			}
			for _, b := range want {
				r.data[r.control.Data_head%512] = b
				r.control.Data_head++
			}
			r.look()
			r.drain(func(_ abi.Header, record []byte) { got = append(got, record...) })
			if !bytes.Equal(got, want) || r.control.Data_tail != r.control.Data_head {
				t.Fatalf("got %x, want %x", got, want)
			}
		}
	})
}

// No machine without a branch recorder opens these, so the values are those that perf 7.3 prints with -vv.
func TestBranchAttrs(t *testing.T) {
	const usual = abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SamplePeriod | abi.SampleBranchStack
	for _, c := range []struct {
		sampling Sampling
		fields   abi.SampleType
		branches abi.BranchSampleType
	}{
		{Sampling{Branches: abi.BranchAnyCall | abi.BranchUser}, usual, abi.BranchAnyCall | abi.BranchUser},
		{Sampling{CallGraph: CallGraphLBR}, usual | abi.SampleCallchain,
			abi.BranchUser | abi.BranchCallStack | abi.BranchNoFlags | abi.BranchNoCycles | abi.BranchHardwareIndex},
	} {
		events, err := c.sampling.configure([]event.Event{{Name: "cycles"}}, &Scope{Threads: []Thread{{1, 1}}})
		if err != nil || events[0].Attr.SampleType != c.fields || events[0].Attr.BranchSampleType != c.branches {
			t.Errorf("%+v gives %+v, %v", c.sampling, events, err)
		}
	}
}

func TestPlacesFollowThePMUsCPUs(t *testing.T) {
	cpus, thread, all := []int{0, 1, 4, 4095}, Thread{7, 8}, Thread{Any, Any}
	task := &Scope{Watched: cpus, Threads: []Thread{thread}}
	for name, c := range map[string]struct{ got, want []Place }{
		"one kind of core": {task.places(&event.Event{CPUs: "2-4095"}, true), []Place{{4, thread}, {4095, thread}}},
		"counting a task":  {task.places(&event.Event{CPUs: "2-4095"}, false), []Place{{Any, thread}}},
		"a package's PMU":  {task.places(&event.Event{CPUs: "0", SystemWide: true}, false), []Place{{0, all}}},
		"whole CPUs":       {(&Scope{Watched: cpus[:2]}).places(&event.Event{}, true), []Place{{0, all}, {1, all}}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestEventsOfUnwatchedCoresAreDropped(t *testing.T) {
	events := []event.Event{{Name: "big", CPUs: "0-3"}, {Name: "small", CPUs: "4-7"}}
	if got := (&Scope{Watched: []int{5}}).withoutUnwatchedCores(events); len(got) != 1 || got[0].Name != "small" {
		t.Errorf("got %+v", got)
	}
}

const mappingLine = `7f00aa001000-7f00aa003000 r-xp 00028000 103:0a 4211                       /opt/my app/new\012line (deleted)` + "\n"

func TestParseMapping(t *testing.T) {
	want := abi.Mmap{
		Misc: abi.Misc(abi.ModeUser), Start: 0x7f00aa001000, Len: 0x2000, PgOff: 0x28000, Major: 0x103, Minor: 10, Inode: 4211,
		Prot: abi.ProtRead | abi.ProtExec, Flags: abi.MapPrivate, Path: "/opt/my app/new\nline (deleted)",
	}
	if got, ok := parseMapping(mappingLine); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got, ok := parseMapping("1000-2000 rw-s 00000000 00:00 0 \n"); !ok || got.Path != "//anon" || got.Flags != abi.MapShared || got.Misc&abi.MiscMmapData == 0 {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseMapping(f *testing.F) {
	f.Add(mappingLine)
	layout := abi.NewLayout(abi.Native, abi.Attr{})
	f.Fuzz(func(t *testing.T, line string) {
		if m, ok := parseMapping(line); ok {
			record := layout.AppendMmap(nil, m, abi.Origin{})
			if back, ok := layout.Mmap(record); !ok || back.Start != m.Start || int(abi.DecodeHeader(abi.Native, record).Size) != len(record) {
				t.Fatalf("%+v became %+v", m, back)
			}
		}
	})
}
