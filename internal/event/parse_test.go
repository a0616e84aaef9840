package event

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

func fakeMachine(t testing.TB, name string) *Machine {
	m := NewMachine(os.DirFS(testenv.Sysfs(t, name)))
	m.tracing[0] = fstest.MapFS{
		"events/sched/sched_switch/id":       {Data: []byte("300\n")},
		"events/sched/sched_wakeup/id":       {Data: []byte("301\n")},
		"events/sched/sched_waking/id":       {Data: []byte("302\n")},
		"events/sched/enable":                {},
		"events/syscalls/sys_enter_write/id": {Data: []byte("700\n")},
		"events/probe_app/up/id":             {Data: []byte("900\n")},
	}
	return m
}

// brief gives each event as NAME=TYPE:CONFIG[:CONFIG1][@CPUS], with a plus before a group's members.
func brief(events []Event) string {
	var parts []string
	for _, e := range events {
		text := fmt.Sprintf("%s=%d:%x", e.Name, e.Attr.Type, e.Attr.Config)
		if e.Attr.Config1 != 0 {
			text += fmt.Sprintf(":%x", e.Attr.Config1)
		}
		if e.CPUs != "" {
			text += "@" + e.CPUs
		}
		if e.Member {
			text = "+" + text
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " ")
}

func mustParse(t *testing.T, m *Machine, text string) []Event {
	t.Helper()
	events, err := m.Parse(Spec{Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func TestOtherMachines(t *testing.T) {
	for machine, cases := range map[string][][2]string{
		"intel-hybrid": {
			{"cycles:u", "cpu_atom/cycles/u=0:2800000000@12-19 cpu_core/cycles/u=0:400000000@0-11"},
			{"instructions", "cpu_atom/instructions/=40:c0@12-19 cpu_core/instructions/=4:c0@0-11"},
			{"LLC-load-misses", "cpu_atom/LLC-load-misses/=3:2800010002@12-19 cpu_core/LLC-load-misses/=3:400010002@0-11"},
			{"r1a8", "cpu_atom/r1a8/=40:1a8@12-19 cpu_core/r1a8/=4:1a8@0-11"},
			{"cpu_core/branches/", "cpu_core/branches/=0:400000004@0-11"},
			{"slots", "slots=4:400@0-11"},
			{"mem-loads/ldlat=30/P", "cpu_atom/mem-loads,ldlat=30/P=40:5d0:1e@12-19 cpu_core/mem-loads,ldlat=30/P=4:1cd:1e@0-11"},
			{"cpu_core/ldlat=8,mem-loads/", "cpu_core/ldlat=8,mem-loads/=4:1cd:8@0-11"},
			{"cpu_core/event=0xb7,offcore_rsp=0xffffffffffffffff/", "cpu_core/event=0xb7,offcore_rsp=0xffffffffffffffff/=4:b7:ffffffffffffffff@0-11"},
			{"{cycles,faults,r1}", "cpu_atom/cycles/=0:2800000000@12-19 +faults=1:2 +cpu_atom/r1/=40:1@12-19 cpu_core/cycles/=0:400000000@0-11 +cpu_core/r1/=4:1@0-11"},
			{"imc/cas_count_read/", "imc/cas_count_read/=41:304@0 imc/cas_count_read/=42:304@0"},
			{"{uncore_imc/event=1/,uncore_imc/event=2/}", "uncore_imc/event=1/=41:1@0 +uncore_imc/event=2/=41:2@0 uncore_imc/event=1/=42:1@0 +uncore_imc/event=2/=42:2@0"},
		},
		"amd": {
			{"cycles", "cycles=0:0"},
			{"cpu/event=0x28f,umask=3/", "cpu/event=0x28f,umask=3/=4:20000038f"},
			{"amd_df/event=0x3fff/", "amd_df/event=0x3fff/=40:1800000f000000ff@0"},
			{"sched:sched_wak*", "sched:sched_wakeup=2:12d sched:sched_waking=2:12e"},
			{"{cs,*:sys_enter_[uvw]rite:u}", "cs=1:3 +syscalls:sys_enter_write=2:2bc"},
			{"{cs,cycles}:X", "cs=1:3 +cycles=0:0"},
			{"probe_app:up", "probe_app:up=2:384"},
			{"{duration_time,cs,faults}", "duration_time=4294967294:1 cs=1:3 +faults=1:2"},
			{"mem:0X1F00/8:w/name='a,b'/u", "a,b=5:0:1f00"},
			{" cs ,\r\n faults\r\n", "cs=1:3 faults=1:2"},
		},
		"arm": {
			{"cycles", "cycles=0:0@0"},
			{"r11", "r11=4:11"},
			{"L1D_CACHE_REFILL:u", "L1D_CACHE_REFILL:u=40:3@0"},
			{"armv8_pmuv3/inst_retired,long,threshold=2/", "armv8_pmuv3/inst_retired,long,threshold=2/=40:8:41@0"},
			{"arm_cmn/watchpoint_up,wp_val=7/", "arm_cmn/watchpoint_up,wp_val=7/=42:7770:7@0"},
		},
	} {
		m := fakeMachine(t, machine)
		for _, c := range cases {
			if got := brief(mustParse(t, m, c[0])); got != c[1] {
				t.Errorf("%s: %q\n got %s\nwant %s", machine, c[0], got, c[1])
			}
		}
	}
}

func TestUnitsAndScope(t *testing.T) {
	energy := mustParse(t, fakeMachine(t, "amd"), "power/energy-pkg/")[0]
	if energy.Unit != "Joules" || energy.Scale != 1.0/(1<<32) || !energy.SystemWide {
		t.Errorf("energy: %+v", energy)
	}
	if spe := mustParse(t, fakeMachine(t, "arm"), "arm_spe/inv_event_filter=2/")[0]; spe.SystemWide || spe.Attr.Config3 != 2 {
		t.Errorf("SPE follows a task, and has a config3: %+v", spe)
	}
	if e := mustParse(t, fakeMachine(t, "amd"), "cpu-cycles")[0]; e.Generic != "cycles" || e.Attr.Config != 0x76 {
		t.Errorf("a core's own encoding of cycles is still cycles: %+v", e)
	}
}

func TestSamplingTerms(t *testing.T) {
	s := mustParse(t, fakeMachine(t, "amd"), "cycles/period=9,freq=99,call-graph=dwarf,stack-size=1024,no-inherit,time=0/")[0].Sampling
	if s.Period != 0 || s.Frequency != 99 || s.CallGraph != "dwarf" || s.StackSize != 1024 || *s.Inherit || *s.Time {
		t.Errorf("%+v", s)
	}
}

func TestErrorsPointAtTheBadPart(t *testing.T) {
	m := fakeMachine(t, "arm")
	for _, c := range []struct{ text, part, says string }{
		{"cs,cylces:u", "cylces", "did you mean cycles?"},
		{"inst_retierd", "inst_retierd", "did you mean inst_retired?"},
		{"sched:sched_swich", "sched:sched_swich", "did you mean sched:sched_switch?"},
		{"sched_switch", "sched_switch", "did you mean sched:sched_switch?"},
		{"arm_cnm_0/type=1/", "arm_cnm_0", "did you mean arm_cmn_0?"},
		{"armv8_pmuv3_0/evnt=1/", "evnt", "did you mean event?"},
		{"armv8_pmuv3_0/event=0x10000/", "0x10000", "at most 0xffff"},
		{"armv8_pmuv3_0/threshold=many/", "many", "expected a number"},
		{"arm_cmn/watchpoint_up/", "watchpoint_up", "wp_val=N"},
		{"cycles:uz", "z", "no modifier"},
		{"cycles:ub", "b", "through BPF"},
		{"{armv8_pmuv3_0/event=1/,arm_cmn_0/type=1/}:X", "{armv8_pmuv3_0/event=1/,arm_cmn_0/type=1/}:X", "spans PMUs"},
		{"cycles:uku", "u", "twice"},
		{"cycles:pppp", "p", "highest"},
		{"cycles/percore/", "percore", "not supported"},
		{"iTLB-stores", "iTLB-stores", "no event"},
		{"{cs,faults", "", "}"},
		{"{cs,{faults}}", "{", "name"},
		{"cs,,faults", ",", "name"},
		{"cs faults", "f", "comma"},
		{"cs/period=1", "", "/"},
		{"cs/name='a/", "", "closing"},
		{"mem:main", "main", "number"},
		{"mem:0x10/9", "9", "1 to 8"},
		{"mem:0x10:rr", "rr", "r, w, rw or x"},
		{"mem:0x10:wx", "wx", "r, w, rw or x"},
		{"4294967296:1", "4294967296", "32 bits"},
		{strings.Repeat("cs,", MaxEvents) + "dummy", "dummy", "more than"},
	} {
		_, err := m.Parse(Spec{Text: c.text})
		var mistake *Error
		if !errors.As(err, &mistake) || c.text[mistake.Start:mistake.End] != c.part || !strings.Contains(mistake.Problem, c.says) {
			t.Errorf("%.40s: want %q and %q, got %v", c.text, c.part, c.says, err)
		}
	}
	_, err := m.Parse(Spec{Text: "cs,cylces:u"})
	if !strings.HasSuffix(err.Error(), "\n  cs,cylces:u\n     ^^^^^^") {
		t.Errorf("underline:\n%v", err)
	}
}

func TestMissingTracefsNamesTheFix(t *testing.T) {
	_, err := NewMachine(fstest.MapFS{}).Parse(Spec{Text: "sched:sched_switch"})
	if err == nil || !strings.Contains(err.Error(), "mount -t tracefs") {
		t.Error(err)
	}
}

func TestFilterGoesToTheLastItem(t *testing.T) {
	m := fakeMachine(t, "intel-hybrid")
	events, err := m.Parse(Spec{"sched:sched_switch,sched:sched_wak*", "pid == 1"}, Spec{"intel_pt//", "filter 0x10/0x20"})
	if err != nil || events[0].Filter != "" || events[1].Filter != "pid == 1" || events[2].Filter != "pid == 1" || events[3].Filter == "" {
		t.Errorf("%v: %+v", err, events)
	}
	if _, err := m.Parse(Spec{"cs", "pid == 1"}); err == nil {
		t.Error("a software event took a filter")
	}
}

func TestTracepointByNumberOrNewName(t *testing.T) {
	m := fakeMachine(t, "amd")
	for _, text := range []string{"2:301", "sched:sched_wakeup/name=w/"} {
		if system, name := m.Tracepoint(&mustParse(t, m, text)[0]); system != "sched" || name != "sched_wakeup" {
			t.Errorf("%s is %s:%s", text, system, name)
		}
	}
}

func TestRestrictToUserGivesANameThatParses(t *testing.T) {
	m := fakeMachine(t, "amd")
	for _, text := range []string{"cycles", "cycles:P", "cpu/event=1/", "cpu/event=1/p", "1:2", "mem:0x10:w", "sched:sched_switch", "probe_app:up"} {
		e := mustParse(t, m, text)[0]
		e.RestrictToUser()
		if again := mustParse(t, m, e.Name)[0]; again.Attr != e.Attr {
			t.Errorf("%s became %s", text, e.Name)
		}
	}
}

func TestEveryListedEventParses(t *testing.T) {
	m := fakeMachine(t, "intel-hybrid")
	tracepoints, _ := m.ListTracepoints()
	entries := append(m.List(), tracepoints...)
	for _, name := range Names(entries) {
		mustParse(t, m, name)
	}
	if got := Names(Select(entries, []string{"*IMC_1*", "sched_sw"})); !slices.Equal(got, []string{"uncore_imc_1/cas_count_read/", "cas_count_read", "sched:sched_switch"}) {
		t.Error(got)
	}
}

func TestNameOfAnAttrParsesBack(t *testing.T) {
	m := NewMachine(fstest.MapFS{})
	generic := Select(m.List(), []string{"hw", "cache", "sw"})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom(generic).Draw(t, "event").Name + ":" + rapid.StringMatching(`k?u?p{0,3}`).Draw(t, "modifiers")
		events, err := m.Parse(Spec{Text: text})
		if err != nil {
			t.Fatal(err)
		}
		want := events[0].Attr
		again, err := m.Parse(Spec{Text: Name(&want)})
		if err != nil {
			t.Fatal(err)
		}
		got := again[0].Attr
		if got.Set(abi.AttrExcludeGuest|abi.AttrExcludeHost, false); got != want {
			t.Fatalf("%s is named %s", text, Name(&want))
		}
	})
}

func TestFormatHoldsAnyValueThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bits := rapid.SliceOfNDistinct(rapid.IntRange(0, 63), 1, 64, rapid.ID).Draw(t, "bits")
		slices.Sort(bits)
		value, before := rapid.Uint64().Draw(t, "value")>>(64-len(bits)), rapid.Uint64().Draw(t, "before")
		attr, want := abi.Attr{Config2: before}, before
		for i, bit := range bits {
			want = want&^(1<<bit) | value>>i&1<<bit
		}
		format := "config2:" + strings.ReplaceAll(strings.Trim(fmt.Sprint(bits), "[]"), " ", ",")
		if err := setFormat(&attr, format, term{value: token{text: fmt.Sprint(value)}, hasValue: true}); err != nil || attr.Config2 != want {
			t.Fatalf("got %#x, %v; want %#x", attr.Config2, err, want)
		}
	})
}

// FuzzParse takes an event string, and the format and the definition that sysfs gives one term and one event.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"cycles:ppu,r1a8,0:1:k", "g{a/x=1,name='n,m'/u,faults}:S", "e/period=3/", "mem:0x10/8:rw/name=w/:u", "s:*:k", "L1-dcache-load-miss", "u/e,x=0x3/", "cs:\xc9",
	} {
		f.Add(seed, "config:0-7,32", "x=1,config1=?")
	}
	f.Fuzz(func(t *testing.T, text, format, definition string) {
		tree := fstest.MapFS{"kernel/tracing/events/s/t/id": {Data: []byte("7")}}
		for pmu, list := range map[string]string{"a": "cpus", "b": "cpus", "uncore_u_0": "cpumask", "uncore_u_1": "cpumask"} {
			for file, content := range map[string]string{"type": "9", list: "0", "format/x": format, "events/e": definition} {
				tree["bus/event_source/devices/"+pmu+"/"+file] = &fstest.MapFile{Data: []byte(content)}
			}
		}
		events, err := NewMachine(tree).Parse(Spec{Text: text})
		var mistake *Error
		switch {
		case errors.As(err, &mistake):
			if mistake.Start > mistake.End || mistake.End > len(text) || strings.Count(err.Error(), "\n") != 2 {
				t.Fatalf("%+v", *mistake)
			}
		case err != nil || len(events) == 0 || len(events) > MaxEvents || events[0].Member:
			t.Fatalf("%v: %s", err, brief(events))
		}
		for _, e := range events {
			if e.Name == "" || !(e.Scale > 0) {
				t.Fatalf("%+v", e)
			}
		}
	})
}
