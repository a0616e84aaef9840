package cli

import (
	"os"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/disasm"
	"github.com/perfx/perfx/internal/view/annotate"
)

// annotationFlags are the options of every command that can show a function's instructions.
type annotationFlags struct {
	options annotation.Options
	// changes are what the config and then the command line say about the style. Each view has its own to start from.
	changes []func(*annotate.Style)
}

// register adds the options that have the same names in annotate, report and top.
func (f *annotationFlags) register(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringVar(&o.Moved.Prefix, "prefix", "", "look for sources under this `directory`")
	flags.Func("prefix-strip", "with --prefix, first drop this `number` of directories from the start of each source's path", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 16)
		o.Moved.Strip = int(n)
		return err
	})
	flags.StringVar(&o.Objdump, "objdump", "", "disassemble with this `program`, and not in process")
	flags.FuncP("disassembler-style", "M", "the `syntax` of x86 code: att or intel", func(name string) (err error) {
		o.Syntax, err = choose("syntaxes", name, map[string]disasm.Syntax{"att": disasm.ATT, "intel": disasm.Intel})
		return err
	})
	flags.Func("percent-type", "the `kind` of share: local-period, local-hits, global-period or global-hits", func(name string) error {
		kind, err := choose("kinds", name, map[string]annotation.PercentType{
			"local-period": {}, "local-hits": {Hits: true}, "global-period": {Global: true}, "global-hits": {Global: true, Hits: true},
		})
		f.change(func(s *annotate.Style) { s.PercentType = kind })
		return err
	})
	flags.Func("offset-level", "show the place of jump targets (`level` 1), of calls too (2), or of every instruction (3)", func(name string) error {
		level, err := choose("levels", name, map[string]int{"1": annotate.AtJumpTargets, "2": annotate.AtCalls, "3": annotate.AtAll})
		f.change(func(s *annotate.Style) { s.OffsetLevel = level })
		return err
	})
	f.toggle(flags, "source", "", "show the source between the instructions; --no-source leaves it out", func(s *annotate.Style, on bool) { s.Source = on })
	f.toggle(flags, "asm-raw", "", "show the bytes of each instruction", func(s *annotate.Style, on bool) { s.RawBytes = on })
	f.toggle(flags, "use-offset", "", "count from the function's start, and show targets as labels and names", func(s *annotate.Style, on bool) { s.Offsets = on })
	f.toggle(flags, "jump-arrows", "", "mark jumps, calls and returns with arrows", func(s *annotate.Style, on bool) { s.Arrows = on })
	f.toggle(flags, "show-linenr", "", "number the lines of source", func(s *annotate.Style, on bool) { s.LineNumbers = on })
	f.toggle(flags, "show-nr-jumps", "", "show how many jumps lead to each instruction", func(s *annotate.Style, on bool) { s.JumpCounts = on })
	// Only annotate has these as options: in the others their names are those of the table's columns.
	f.measure(flags, annotatedSamplesFlag, "", annotate.Samples)
	f.measure(flags, annotatedPeriodFlag, "", annotate.Period)
	flags.Lookup(annotatedSamplesFlag).Hidden, flags.Lookup(annotatedPeriodFlag).Hidden = true, true
}

const (
	annotatedSamplesFlag = "listing-samples"
	annotatedPeriodFlag  = "listing-periods"
)

func (f *annotationFlags) change(apply func(*annotate.Style)) { f.changes = append(f.changes, apply) }

func (f *annotationFlags) toggle(flags *pflag.FlagSet, name, letter, usage string, set func(*annotate.Style, bool)) {
	flags.VarP(switchFunc(func(on bool) { f.change(func(s *annotate.Style) { set(s, on) }) }), name, letter, usage)
	optionalValue(flags, name, "true")
}

func (f *annotationFlags) measure(flags *pflag.FlagSet, name, letter string, measure annotate.Measure) {
	usage := map[annotate.Measure]string{annotate.Samples: "show numbers of samples, not shares", annotate.Period: "show sums of periods, not shares"}[measure]
	f.toggle(flags, name, letter, usage, func(s *annotate.Style, on bool) {
		if on {
			s.Measure = measure
		} else if s.Measure == measure {
			s.Measure = annotate.Percent
		}
	})
}

// style returns a view's usual style with the user's changes.
func (f *annotationFlags) style(usual annotate.Style) annotate.Style {
	for _, apply := range f.changes {
		apply(&usual)
	}
	return usual
}

// given returns those of the options that are on a command line.
func (*annotationFlags) given(flags *pflag.FlagSet) (names []string) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(annotationFlags).register(own)
	flags.Visit(func(flag *pflag.Flag) {
		if own.Lookup(flag.Name) != nil {
			names = append(names, "--"+flag.Name)
		}
	})
	return names
}

// checked returns the options for annotation.New.
func (f *annotationFlags) checked() (annotation.Options, error) {
	moved := f.options.Moved
	if moved.Strip > 0 && moved.Prefix == "" {
		return f.options, usagef("--prefix-strip needs --prefix")
	}
	if info, err := os.Stat(moved.Prefix); moved.Prefix != "" && (err != nil || !info.IsDir()) {
		return f.options, usagef("--prefix: %s is not a directory", moved.Prefix)
	}
	return f.options, nil
}
