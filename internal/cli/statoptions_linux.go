package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/event"
)

func (f *statFlags) configure(workload []string) (err error) {
	o := &f.options
	if f.eachCgroup != "" {
		if len(f.target.cgroups) > 0 {
			return usagef("-G and --for-each-cgroup both choose cgroups; give one of them")
		}
		if f.target.chosen.Cgroups, err = matchCgroups(f.eachCgroup); err != nil {
			return err
		}
	}
	if o.Target, err = f.target.target(workload); err != nil {
		return err
	}
	o.Command.Args, o.OnInterval = workload, f.view.Interval
	o.Timeout, o.Interval = milliseconds(f.timeout), milliseconds(f.interval)
	if o.Off = f.steering.off; len(f.steering.flips) > 0 {
		o.Off, o.Delay = false, f.steering.flips[0]
	}
	for grouping, chosen := range f.groupings {
		if chosen && o.Grouping != counting.Total {
			return usagef("give only one of -A and the --per- options")
		} else if chosen {
			o.Grouping = counting.Grouping(grouping)
		}
	}
	f.view.Subject = statSubject(o.Target, workload)
	if o.Grouping == counting.PerThread && o.Target.AllCPUs && len(o.Target.Cgroups) == 0 {
		o.Target.AllCPUs, o.Target.AllTasks = false, true
		o.HideIdle = o.Runs == 1 // a mean needs its zeros
	}
	if err := f.chooseEvents(); err != nil {
		return err
	}
	if f.eachCgroup != "" {
		countInEachCgroup(o)
	}
	f.view.Separator = strings.ReplaceAll(f.view.Separator, `\t`, "\t")
	f.view.ShowTimes = o.Target.IsWorkload()
	f.view.Plain, f.view.Repeated, f.view.Cgroups = !f.bigNumbers, o.Runs != 1, len(o.Target.Cgroups) > 0
	return f.check()
}

func milliseconds(n uint32) time.Duration { return time.Duration(n) * time.Millisecond }

func (f *statFlags) chooseEvents() (err error) {
	o := &f.options
	extra := counting.DetailedEvents(f.detail)
	if len(f.events.specs) == 0 && !f.null {
		extra = append([]string{counting.DefaultEvents(!o.Target.IsWorkload() && !o.Target.HasTasks())}, extra...)
	}
	machine := event.Host()
	if f.pmu != "" {
		if err := machine.Prefer(f.pmu); err != nil {
			return usageError{err}
		}
	}
	if o.Events, err = f.events.events(machine, extra...); err != nil {
		return err
	}
	for _, e := range o.Events {
		// perf lets a period pass, so that one event string serves stat and record.
		if e.Sampling.Period = 0; e.Sampling != (event.Sampling{}) {
			return usagef("event %s has a term that is for sampling; leave it out, or use 'perfx record'", e.Name)
		}
	}
	return nil
}

func (f *statFlags) check() error {
	o := &f.options
	systemWide := slices.ContainsFunc(o.Events, func(e event.Event) bool { return e.SystemWide })
	for _, rule := range []struct {
		broken bool
		fix    string
	}{
		{o.Runs < 0 || o.IntervalLimit < 0 || f.logFD < 0, "-r, --interval-count and --log-fd take a number from 0 up"},
		{o.Runs != 1 && len(o.Command.Args) == 0, "-r needs a command to repeat"},
		{o.Runs != 1 && o.Interval > 0, "-r gives means, and -I gives intervals; give one of them"},
		{o.Interval == 0 && (o.IntervalLimit > 0 || f.view.Clears), "--interval-count and --interval-clear need -I"},
		{o.ListRuns && o.Runs == 1, "--table lists the runs of -r; give that too"},
		{(o.ListRuns || f.view.Clears) && (f.view.JSON || f.view.Separator != ""), "--table and --interval-clear are for people; leave them out, or -x and -j"},
		{f.view.FiguresOnly && !slices.ContainsFunc(o.Events, counting.HasFigure), "--metric-only has nothing to print for these events; add one such as task-clock or cycles"},
		{len(f.steering.flips) > 1, "only record takes ranges after -D; give one delay, or use --control"},
		{o.Grouping == counting.PerThread && !o.Target.HasTasks(), "--per-thread needs running tasks; add -p, -t, -u or -a"},
		{o.Grouping == counting.PerThread && systemWide, "--per-thread cannot split an event that counts a whole package; leave one of them out"},
		{o.Grouping > counting.PerThread && (o.Target.IsWorkload() || o.Target.HasTasks() && len(o.Target.CPUs) == 0), "-A and the --per- options for CPUs need -a or -C"},
		{len(o.Target.Cgroups) > max(1, len(o.Events)), "-G has more cgroups than there are events; repeat the event, as in -e cycles,cycles -G a,b"},
		{len(o.Command.Args) > 0 && slices.Contains([]string{"record", "report"}, o.Command.Args[0]), "stat record and stat report are not supported; keep counts with -j -o FILE, or give a program of that name by its path"},
		{f.null && len(o.Events) > 0, "-n counts nothing; leave out -e and -d, or -n"},
		{f.view.JSON && f.view.Separator != "", "-x and -j are two formats; give one of them"},
		{f.appends && f.output == "", "--append adds to the file that -o names; give -o too"},
		{f.output != "" && f.logFD > 0, "-o and --log-fd are two places for the counts; give one of them"},
	} {
		if rule.broken {
			return usagef("%s", rule.fix)
		}
	}
	return nil
}

func statSubject(target capture.Target, workload []string) string {
	ids := func(ids []int) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",") }
	switch {
	case target.IsWorkload():
		return "'" + strings.Join(workload, " ") + "'"
	case len(target.Pids) > 0:
		return "process id '" + ids(target.Pids) + "'"
	case len(target.Tids) > 0:
		return "thread id '" + ids(target.Tids) + "'"
	case target.User != "":
		return "user '" + target.User + "'"
	case len(target.CPUs) > 0:
		return "'CPU(s) " + cpulist.Format(target.CPUs) + "'"
	}
	return "'system wide'"
}
