package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/config"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/text"
)

// setting is a key of the config. It has no variable of its own: it sets a flag before the command line does.
type setting struct {
	key, flag string
	commands  string // those that it is for; empty for all that have the flag
	// spell returns the flag's value for the key's, or errNoChange. Nil leaves it as it is, bar the spelling of a switch.
	spell func(value string, flag *pflag.Flag) (string, error)
}

var errNoChange = errors.New("the flag stays as it is")

// settings lists the keys in the order in which they apply.
func settings() []setting {
	return []setting{
		{key: "annotate.hide_src_code", flag: "source", commands: "annotate report top", spell: opposite},
		{key: "annotate.use_offset", flag: "use-offset"},
		{key: "annotate.jump_arrows", flag: "jump-arrows"},
		{key: "annotate.show_linenr", flag: "show-linenr"},
		{key: "annotate.show_nr_jumps", flag: "show-nr-jumps"},
		{key: "annotate.show_nr_samples", flag: annotatedSamplesFlag},
		{key: "annotate.show_total_period", flag: annotatedPeriodFlag},
		{key: "annotate.offset_level", flag: "offset-level"},
		{key: "annotate.disassembler_style", flag: "disassembler-style"},
		{key: "annotate.objdump", flag: "objdump"},
		{key: "annotate.demangle", flag: "demangle", commands: "annotate"},
		{key: "report.sort_order", flag: "sort", commands: "report"},
		{key: "report.percent-limit", flag: "percent-limit", commands: "report"},
		{key: "report.children", flag: "children", commands: "report"},
		{key: "report.group", flag: "group", commands: "report", spell: onlyOff},
		{key: "top.children", flag: "children", commands: "top"},
		{key: "tui.report", flag: browserFlag, commands: "report"},
		{key: "tui.annotate", flag: browserFlag, commands: "annotate"},
		{key: "tui.top", flag: browserFlag, commands: "top"},
		{key: "hist.percentage", flag: "percentage"},
		{key: "call-graph.print-type", flag: "call-graph", commands: "report top", spell: oneOf(text.GraphAbsolute, text.GraphRelative, text.GraphFlat, text.GraphFolded, text.GraphNone)},
		{key: "call-graph.order", flag: "call-graph", commands: "report top", spell: oneOf(text.OrderCaller, text.OrderCallee)},
		{key: "call-graph.sort-key", flag: "call-graph", commands: "report top", spell: oneOf("function", "address", "srcline")},
		{key: "call-graph.threshold", flag: "call-graph", commands: "report top", spell: threshold},
		{key: "call-graph.print-limit", flag: "call-graph", commands: "report top", spell: printLimit},
		{key: "call-graph.record-mode", flag: usualMethodFlag, commands: "record top"},
		{key: "record.call-graph", flag: usualMethodFlag, commands: "record"},
		{key: "top.call-graph", flag: usualMethodFlag, commands: "top"},
		{key: "call-graph.dump-size", flag: usualDumpFlag, commands: "record top"},
		{key: "record.build-id", flag: "no-buildid-cache", commands: "record", spell: skipsCache},
		{key: "buildid.dir", flag: cacheFlag, spell: cachePath},
		{key: "diff.compute", flag: "compute", commands: "diff"},
		{key: "diff.order", flag: "order", commands: "diff", spell: wholeNumber},
		{key: "stat.big-num", flag: "big-num", commands: "stat"},
		{key: "stat.no-csv-summary", flag: "no-csv-summary", commands: "stat"},
	}
}

// The hidden flags that say what -g means to a command that samples.
const (
	usualMethodFlag = "usual-call-graph"
	usualDumpFlag   = "usual-dump-size"
)

// perf shares the files, so these may be in them too. A key that ends in a dot stands for a whole section.
const keysOfPerfOnly = "addr2line. alias. auxtrace. colors. convert. core. daemon. ftrace. gtk. help. intel-pt. kmem. llvm. man. pager. " +
	"samples. scripts. trace. tui. ui. unwind. annotate.addr2line annotate.demangle_kernel annotate.disassemblers annotate.show_asm_raw " +
	"buildid-cache.debuginfod record.aio record.debuginfod report.queue-size report.skip-empty stat.bpf-counter-events"

func isOnlyPerfs(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	known := strings.Fields(keysOfPerfOnly)
	return slices.Contains(known, key) || slices.Contains(known, section+".") || strings.HasPrefix(section, "session-")
}

// checkKey refuses a key that neither perfx nor perf has.
func checkKey(key string) error {
	var keys []string
	for _, s := range settings() {
		keys = append(keys, s.key)
	}
	if config.IsKey(key) && (slices.Contains(keys, key) || isOnlyPerfs(key)) {
		return nil
	}
	return fmt.Errorf("there is no key %s%s", key, safetext.Suggest(key, keys))
}

// applyConfig gives a command's flags the values in the config, for its command line to override.
func applyConfig(cmd *cobra.Command) error {
	if !cmd.Runnable() || cmd.Name() == "config" {
		return nil
	}
	found, err := config.Load(config.Paths()...)
	if err != nil {
		return err
	}
	for _, warning := range found.Warnings {
		notice(cmd, "%s", warning)
	}
	if len(found.Entries) == 0 {
		return nil
	}
	sections := map[string]bool{}
	for _, s := range settings() {
		section, _, _ := strings.Cut(s.key, ".")
		sections[section] = sections[section] || s.flagOf(cmd) != nil
		if entry := found.Get(s.key); entry != nil {
			if err := s.apply(cmd, entry.Value); err != nil {
				return fmt.Errorf("%s: %w; change it with 'perfx config %s=VALUE'", entry.Where(), err, s.key)
			}
		}
	}
	for _, entry := range found.Entries {
		if section, _, _ := strings.Cut(entry.Key, "."); sections[section] && checkKey(entry.Key) != nil {
			notice(cmd, "%s: %v", entry.Where(), checkKey(entry.Key))
		}
	}
	return nil
}

func (s *setting) flagOf(cmd *cobra.Command) *pflag.Flag {
	if s.commands != "" && !slices.Contains(strings.Fields(s.commands), cmd.Name()) {
		return nil
	}
	return cmd.Flag(s.flag)
}

func (s *setting) apply(cmd *cobra.Command, value string) error {
	flag := s.flagOf(cmd)
	if flag == nil {
		return nil
	}
	spelled, err := value, error(nil)
	if s.spell != nil {
		spelled, err = s.spell(value, flag)
	} else if isSwitch(flag) {
		var on bool
		on, err = config.Bool(value)
		spelled = strconv.FormatBool(on)
	}
	if err == nil {
		err = flag.Value.Set(spelled)
		// Two flags have no value that means "not given". The others must not pass for the user's own word: -F outranks a usual sort order.
		flag.Changed = s.flag == cacheFlag || s.flag == "group"
	}
	if err == nil && s.flag == "sort" {
		_, err = text.NewLayout(listAfter(defaultSort, value), "", text.Overhead, anyTraceKey())
	}
	if errors.Is(err, strconv.ErrSyntax) || errors.Is(err, strconv.ErrRange) {
		err = errors.New("it must be a number from 0 up")
	}
	if err != nil && !errors.Is(err, errNoChange) {
		return fmt.Errorf("%s cannot be %q: %w", s.key, value, err)
	}
	return nil
}

func opposite(value string, _ *pflag.Flag) (string, error) {
	on, err := config.Bool(value)
	return strconv.FormatBool(!on), err
}

// onlyOff is for report.group, whose true keeps the recorded groups, while --group makes one of all events.
func onlyOff(value string, _ *pflag.Flag) (string, error) {
	on, err := config.Bool(value)
	if on {
		err = errNoChange
	}
	return "false", err
}

func oneOf(words ...string) func(string, *pflag.Flag) (string, error) {
	return func(value string, _ *pflag.Flag) (string, error) {
		if !slices.Contains(words, value) {
			return "", errors.New("the choices are " + strings.Join(words, ", "))
		}
		return value, nil
	}
}

func threshold(value string, _ *pflag.Flag) (string, error) {
	_, err := strconv.ParseFloat(value, 64)
	return value, err
}

// printLimit repeats the threshold, because the limit is the flag's second number.
func printLimit(value string, flag *pflag.Flag) (string, error) {
	limit, err := wholeNumber(value, flag)
	return flag.Value.String() + "," + limit, err
}

func wholeNumber(value string, _ *pflag.Flag) (string, error) {
	_, err := strconv.ParseUint(value, 10, 31)
	return value, err
}

func skipsCache(value string, _ *pflag.Flag) (string, error) {
	return choose("choices", value, map[string]string{"cache": "false", "mmap": "false", "no-mmap": "false", "no-cache": "true", "skip": "true"})
}

func cachePath(value string, _ *pflag.Flag) (string, error) {
	switch rest, inHome := strings.CutPrefix(value, "~/"); {
	case os.Getenv("PERF_BUILDID_DIR") != "":
		return "", errNoChange
	case value == os.DevNull:
		return "", nil
	case inHome:
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return value, nil
}
