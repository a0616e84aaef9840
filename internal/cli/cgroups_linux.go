package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/counting"
)

// matchCgroups expands the list of --for-each-cgroup. A word is a cgroup's name, or else a pattern for the start of names.
func matchCgroups(list string) (chosen []string, err error) {
	var names []string
	for _, cgroup := range capture.Cgroups() {
		if cgroup.Path != "/" {
			cgroup.Path = cgroup.Path[1:]
		}
		names = append(names, cgroup.Path)
	}
	for word := range strings.SplitSeq(list, ",") {
		matches := []string{word}
		if regexp.QuoteMeta(word) != word && !slices.Contains(names, strings.TrimPrefix(word, "/")) {
			pattern, err := regexp.Compile("^(?:" + word + ")")
			if err != nil {
				return nil, usagef("--for-each-cgroup: %w", err)
			}
			matches = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !pattern.MatchString(name) })
		}
		if len(matches) == 0 || word == "" {
			return nil, fmt.Errorf("no cgroup matches %q; give its path as /proc/PID/cgroup shows it, without the first slash", word)
		}
		for _, name := range matches {
			if !slices.Contains(chosen, name) {
				chosen = append(chosen, name)
			}
		}
	}
	return chosen, nil
}

// countInEachCgroup repeats all the events for each of the target's cgroups.
func countInEachCgroup(o *counting.Options) {
	cgroups := o.Target.Cgroups
	o.Target.Cgroups = nil
	for _, name := range cgroups {
		o.Target.Cgroups = append(o.Target.Cgroups, slices.Repeat([]string{name}, max(1, len(o.Events)))...)
	}
	o.Events = slices.Repeat(o.Events, len(cgroups))
}
