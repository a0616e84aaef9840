package cli

import (
	"errors"
	"strconv"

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
