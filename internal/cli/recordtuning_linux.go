package cli

import (
	"runtime"
	"strings"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/recorder"
	"github.com/perfx/perfx/internal/view/dump"
)

// registerTuning defines the options that say how the recorder goes about its work.
func registerTuning(flags *pflag.FlagSet, o *recorder.Options) {
	flags.Uint32VarP(&o.RealTime, "realtime", "r", 0, "read the buffers at this SCHED_FIFO `PRIORITY`")
	flags.BoolVar(&o.NoBPF, "no-bpf-event", false, "do not look at BPF programs: keep no code, and no names of those already loaded")
	settled(flags, "buildid-all", "list the build id of every mapped file")
	settled(flags, "buildid-mmap", "put build ids in the records of mappings")
	settled(flags, "timestamp-boundary", "put the times of the first and last sample in the header")
	settled(flags, "tail-synthesize", "let each file of --overwrite describe its threads and mappings")
	flags.Uint8("aio", 0, "write while the buffers are read, as is always done; `N` makes no difference")
	optionalValue(flags, "aio", "1")
	flags.Uint32("proc-map-timeout", 0, "allow `MS` for reading a process's mappings; they are always read whole")
}

func setSynthesis(o *capture.Sampling, text string) error {
	const all = capture.EarlierTasks | capture.EarlierMappings | capture.EarlierCgroups
	o.Unasked = all
	for word := range strings.SplitSeq(text, ",") {
		asked, err := choose("kinds", word, map[string]capture.Earlier{
			"no": 0, "all": all, "task": capture.EarlierTasks, "mmap": capture.EarlierTasks | capture.EarlierMappings, "cgroup": capture.EarlierCgroups,
		})
		if err != nil {
			return err
		}
		o.Unasked &^= asked
	}
	return nil
}

// setRegisters takes the names that script prints.
func setRegisters(mask *uint64) func(string) error {
	return func(text string) error {
		known, arch := map[string]uint64{"all": capture.AllRegisters()}, strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)
		for number := range 64 {
			if bit := capture.AllRegisters() & (1 << number); bit != 0 {
				known[strings.ToLower(dump.RegisterName(arch, number))] = bit
			}
		}
		for name := range strings.SplitSeq(strings.ToLower(text), ",") {
			bit, err := choose("registers", name, known)
			if err != nil {
				return err
			}
			*mask |= bit
		}
		return nil
	}
}
