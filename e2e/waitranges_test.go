package e2e

import (
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

// oneWait has a clock with no samples, and a wait from second 10 to second 14.
func oneWait(t *testing.T) *story {
	const fields = abi.SampleIdentifier | abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SamplePeriod
	clock := &perfdata.Event{Name: "cpu-clock:u", IDs: []uint64{1}, Attr: abi.Attr{Type: abi.TypeSoftware, SampleType: fields}}
	waits := &perfdata.Event{Name: perfdata.OffCPUName, IDs: []uint64{2}, Attr: abi.Attr{Type: abi.TypeSoftware, Config: 10, SampleType: fields}}
	s := storyOf(t, clock, waits)
	at := abi.Origin{Pid: 1, Tid: 1, Time: 14e9 - 1, ID: 2}
	s.add(waits.Layout.AppendSample(nil, &abi.Sample{Origin: at, Misc: abi.Misc(abi.ModeUser), IP: 0x10, Period: 4e9}))
	return s
}

func TestARangeOfTimeHasItsOwnPartOfAWait(t *testing.T) {
	s := oneWait(t)
	const report = "report --stdio -q --wall "
	s.expect(report+"-F period --time 11,11.499999999", "500000000")
	s.expect(report+"-F period --time 13,", "1000000000")
	s.expect(report + "-F period --time 14,")
	wantText(t, s.Try("perfx", "report", "--wall", "--parallelism", "1").Stderr, "do not go with --wall")
	s.expect(report+"-F period,time -s time --time-quantum 3s", "2000000000 9.000000", "2000000000 12.000000")
	got := s.Run("perfx", "export", "-f", "folded", "--wall", "--time", "12,12.999999999 ,10.999999999 12.5,12.7").Stdout
	if !strings.HasSuffix(got, " 2000000000\n") {
		t.Errorf("ranges that overlap: %q", got)
	}
}

func TestLatencyIsRefusedWhereThereAreWaits(t *testing.T) {
	s := testenv.New(t)
	s.Run("perfx", "record", "--off-cpu", "sleep", "0.01")
	if result := s.Try("perfx", "report", "--latency"); result.Status == 0 || !strings.Contains(result.Stderr, "record with --latency") {
		t.Errorf("without switches: %+v", result)
	}
	s.Run("perfx", "record", "--off-cpu", "--latency", "sleep", "0.01")
	for _, options := range []string{"--latency", "--latency --wall", "-s parallelism"} {
		result := s.Try("perfx", strings.Fields("report "+options)...)
		if wantText(t, result.Stderr, "record with --latency and without --off-cpu"); result.Status != 2 || result.Stdout != "" {
			t.Errorf("%s: %+v", options, result)
		}
	}
}

func TestExportOfAnEventWithNoSamplesHasNoOtherEvents(t *testing.T) {
	s := oneWait(t)
	at := abi.Origin{Pid: 1, Tid: 1, Time: 15e9, ID: 1}
	s.add(s.layout.AppendSample(nil, &abi.Sample{Origin: at, Misc: abi.Misc(abi.ModeUser), IP: 0x10, Period: 7}))
	s.expect("export -f folded -e cpu-clock", ":1;[unknown] 7")
	wantText(t, s.expect("export -f folded -e offcpu-time --time 15,"), "export is empty")
	wantText(t, s.expect("export -f parquet -c nobody -o out"), "export is empty")
	for _, command := range []string{"export -f folded", "flamegraph"} {
		wantText(t, s.Try("perfx", strings.Fields(command+" --wall -e offcpu-time")...).Stderr, "The events are: wall-time\n")
	}
}

func TestDiffGivesWaitsAsTime(t *testing.T) {
	s := oneWait(t)
	s.save()
	wantText(t, s.Run("perfx", "diff", "perf.data", "perf.data").Stdout, `Event 'offcpu-time'\n#\n# Total: 4.00s -> 4.00s`)
	if wall := s.Run("perfx", "diff", "--wall", "perf.data", "perf.data").Stdout; strings.Count(wall, "# Event") != 1 {
		t.Errorf("the waits are part of the wall time, and have no table of their own:\n%s", wall)
	}
}
