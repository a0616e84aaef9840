package cli

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/cpulist"
)

// targetFlags are the options that say what to watch.
type targetFlags struct {
	chosen  capture.Target
	cpus    string
	cgroups []string
}

func (f *targetFlags) register(flags *pflag.FlagSet) {
	flags.IntSliceVarP(&f.chosen.Pids, "pid", "p", nil, "watch these running processes, given as `PID,...`")
	flags.IntSliceVarP(&f.chosen.Tids, "tid", "t", nil, "watch these running threads, given as `TID,...`")
	flags.FuncP("uid", "u", "watch the running processes of a `USER`", notEmpty(&f.chosen.User))
	flags.BoolVarP(&f.chosen.AllCPUs, "all-cpus", "a", false, "watch the whole machine")
	flags.FuncP("cpu", "C", "watch whatever runs on these `CPUS`, such as 0,2-5", notEmpty(&f.cpus))
	flags.StringArrayVarP(&f.cgroups, "cgroup", "G", nil, "watch only these `CGROUPS`: one for all events, or one for each")
}

// notEmpty keeps a script's unset variable from widening the target to the whole machine.
func notEmpty(value *string) func(string) error {
	return func(text string) error {
		if *value = strings.TrimSpace(text); *value == "" {
			return errors.New("it is empty; give a value, or leave the option out")
		}
		return nil
	}
}

// target checks the flags. As in perf, no target and no command means the whole machine.
func (f *targetFlags) target(workload []string) (capture.Target, error) {
	target := f.chosen
	var err error
	if target.CPUs, err = cpulist.Parse(f.cpus); err != nil {
		return target, usagef("-C: %w", err)
	}
	for _, list := range f.cgroups {
		target.Cgroups = append(target.Cgroups, strings.Split(list, ",")...)
	}
	if len(target.Cgroups) > 0 && strings.Join(target.Cgroups, "") == "" {
		return target, usagef("-G is empty; name a cgroup, or watch the whole machine with -a")
	}
	if target.HasTasks() && (target.AllCPUs || len(target.Cgroups) > 0) {
		return target, usagef("-p, -t and -u watch tasks, and -a and -G watch CPUs; give one kind only")
	}
	target.AllCPUs = target.AllCPUs || target.IsWorkload() && len(workload) == 0
	return target, nil
}
