package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

// flagsInHelp maps each long flag that a help text defines to its letter, if it has one.
func flagsInHelp(help string) map[string]string {
	letters := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^ {2,8}(?:(-\w), )?(--[\w-]+)`).FindAllStringSubmatch(help, -1) {
		letters[match[2]] = match[1]
	}
	return letters
}

// lackedFlags reads the manual's lists of the flags and words that perfx lacks, by the first column.
func lackedFlags(t *testing.T) map[string][]string {
	t.Helper()
	page := readFile(t, "../docs/compatibility.md")
	_, section, _ := strings.Cut(string(page), "\n## Flags that perfx lacks\n")
	section, _, _ = strings.Cut(section, "\n## ")
	lists := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(?:perf ?)?([^`]*)` \\| `(.*)`").FindAllStringSubmatch(section, -1) {
		lists[row[1]] = append(lists[row[1]], strings.Fields(row[2])...)
	}
	return lists
}

func TestEveryFlagOfPerfIsTakenOrListed(t *testing.T) {
	t.Parallel()
	s, lists := testenv.New(t), lackedFlags(t)
	for _, command := range []string{
		"", "record", "stat", "top", "list", "report", "script", "annotate", "diff", "evlist",
		"buildid-list", "buildid-cache", "config", "kvm", "kvm stat report", "version",
	} {
		run := func(program, options string) string {
			result := s.Try(program, strings.Fields(command+" "+options)...)
			return result.Stdout + result.Stderr
		}
		theirs, ours := flagsInHelp(run("perf-new", "-h")), flagsInHelp(run("perfx", "--help"))
		if command == "" {
			for flag := range strings.FieldsSeq(run("perf-new", "--list-opts")) {
				theirs[flag] = ""
			}
		}
		if len(theirs) == 0 {
			t.Errorf("perf %s shows no flags", command)
		}
		listed := lists[command]
		delete(lists, command)
		for _, flag := range slices.Sorted(maps.Keys(theirs)) {
			letter, defined := ours[flag]
			_, negated := ours[strings.Replace("--no-"+flag[2:], "no-no-", "", 1)]
			switch isListed := slices.Contains(listed, flag); {
			case isListed && !strings.Contains(run("perfx", flag+"=1 --never-an-option"), flag+" is not supported"):
				t.Errorf("perf %s %s is listed as lacking, but is not refused", command, flag)
			case !isListed && !defined && !negated:
				t.Errorf("perf %s %s is neither taken nor listed", command, flag)
			case defined && theirs[flag] != "" && letter != theirs[flag]:
				t.Errorf("perf %s %s lacks its letter %s", command, flag, theirs[flag])
			}
		}
		for _, flag := range listed {
			if _, exists := theirs[flag]; !exists {
				t.Errorf("perf %s has no flag %s", command, flag)
			}
		}
	}
	if maps.DeleteFunc(lists, func(name string, _ []string) bool { return strings.Contains(name, " -") }); len(lists) > 0 {
		t.Errorf("these lists are of no command that is checked: %v", lists)
	}
}

func TestEveryKeyAndFieldOfPerfIsTakenOrListed(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 1), 0x1000)
	s.expect("evlist", "cpu-clock")
	for option, words := range map[string]string{"report -s": `(?s)sort by key\(s\):(.*?)-S,`, "script -F": `Fields: (\S+)`} {
		command, lacked := strings.Fields(option), []string{}
		help := s.Try("perf-new", command[0], "-h")
		for word := range strings.FieldsSeq(strings.ReplaceAll(regexp.MustCompile(words).FindStringSubmatch(help.Stdout + help.Stderr)[1], ",", " ")) {
			said := s.Try("perfx", append(command, word)...).Stderr
			if strings.Contains(said, "is not a sort key") || strings.Contains(said, "is not supported") {
				lacked = append(lacked, word)
			} else if !regexp.MustCompile(`[ ,]` + word + `\b`).MatchString(s.Run("perfx", command[0], "--help").Stdout) {
				t.Errorf("%s takes %s for another word", option, word)
			}
		}
		if lacked = slices.Compact(slices.Sorted(slices.Values(lacked))); !slices.Equal(lacked, lackedFlags(t)[option]) {
			t.Errorf("the manual should say that %s lacks %s", option, strings.Join(lacked, " "))
		}
	}
}

func TestOptionsThatCannotHoldAreRefused(t *testing.T) {
	s := newStory(t, abi.AttrSampleIDAll)
	s.sample(during(1, 10), 0x1000)
	s.expect("evlist", "cpu-clock")
	for command, want := range map[string]string{
		"script --itrace":              "not supported",
		"report --no-skip-empty":       "not supported",
		"script --reltime --deltatime": "not both",
		"script --addr-range 4":        "needs an address",
		"script --switch-on cpu-clok":  "did you mean cpu-clock",
		"script --show-on-off-events":  "goes with --switch-on",
		"script -F +tod":               "time of day",
		"script flamegraph":            "'perfx flamegraph'",
		"report --latency":             "record with --latency",
		"report --parallelism 2":       "record with --latency",
		"report --socket-filter 0":     "--sample-cpu",
		"report -s cgroup":             "--all-cgroups",
		"report --group-sort-idx 1":    "number 0",
		"report --tasks --stats":       "neither",
		"report --ignore-callees (":    "ignore-callees",
		"script -F pid,event,addr,ip":  "has the field addr",
	} {
		if result := s.Try("perfx", strings.Fields(command)...); result.Status == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want a failure with %q, got %+v", command, want, result)
		}
	}
}

func TestOptionsThatWouldDoNothingAreRefused(t *testing.T) {
	s := manySamples(t, 10)
	for command, want := range map[string]string{
		"script -i other -i perf.data": "reads one recording",
		"export -f folded --lines":     "has no source lines",
		"flamegraph --prefix .":        "go with --source",
		"archive --unpack --symfs .":   "does not take --symfs",
	} {
		if result := s.Try("perfx", strings.Fields(command)...); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want status 2 and %q, got %+v", command, want, result)
		}
	}
}
