package cli

import (
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/recorder"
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
