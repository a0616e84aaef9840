package cli

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// settled adds one of perf's switches that asks for what perfx always does. Its opposite is refused.
func settled(flags *pflag.FlagSet, name, usage string) {
	flags.VarPF(alwaysOn{}, name, "", usage+", as is always done").NoOptDefVal = "true"
}

type alwaysOn struct{}

func (alwaysOn) String() string { return "false" } // so that help shows no default
func (alwaysOn) Type() string   { return "bool" }

func (alwaysOn) Set(value string) error {
	if on, _ := strconv.ParseBool(value); !on {
		return errors.New("its opposite is not supported")
	}
	return nil
}

// borrow adds some of the options that register defines. They lose their letters, unless NAME:LETTER gives one.
func borrow(flags *pflag.FlagSet, names string, register func(*pflag.FlagSet)) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	register(all)
	for _, word := range strings.Fields(names) {
		name, letter, _ := strings.Cut(word, ":")
		flag := all.Lookup(name)
		flag.Shorthand = letter
		flags.AddFlag(flag)
	}
}

// switchFunc is an option that takes no value, and calls a function.
type switchFunc func(on bool)

func (switchFunc) String() string { return "false" }

func (switchFunc) Type() string { return "bool" }

func (switchFunc) IsBoolFlag() bool { return true }

func (set switchFunc) Set(text string) error {
	on, err := strconv.ParseBool(text)
	set(on)
	return err
}

func choose[V any](what, name string, known map[string]V) (V, error) {
	value, ok := known[strings.ToLower(name)]
	if !ok {
		return value, fmt.Errorf("the %s are %s", what, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return value, nil
}

// shareValue is an option that takes a percentage of a whole. It checks its own value, so the config's is checked too.
type shareValue float64

func (v *shareValue) String() string { return strconv.FormatFloat(float64(*v), 'g', -1, 64) }

func (*shareValue) Type() string { return "float" }

func (v *shareValue) Set(text string) error {
	if percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64); err == nil && percent >= 0 && percent <= 100 {
		*v = shareValue(percent)
		return nil
	}
	return errors.New("give a number from 0 to 100")
}

// parseSize reads a number of bytes with one of perf's suffixes, which are powers of 1,024.
func parseSize(text string) (int64, error) {
	digits := strings.TrimRight(text, "BKMGbkmg")
	shift, known := map[string]int{"B": 0, "K": 10, "M": 20, "G": 30}[strings.ToUpper(text[len(digits):])]
	number, err := strconv.ParseInt(digits, 10, 64)
	if !known || err != nil || number < 1 || number > math.MaxInt64>>shift {
		return 0, errors.New("give a whole number and one of B, K, M and G, as in 500M")
	}
	return number << shift, nil
}
