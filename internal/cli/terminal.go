package cli

import (
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"
)

func isCapableTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

const colorFlag = "stdio-color"

func registerColor(flags *pflag.FlagSet) {
	flags.String(colorFlag, "auto", "`when` to color large shares in text: auto, always or never")
	optionalSeparateValue(flags, colorFlag, "always")
}

func wantsColor(flags *pflag.FlagSet) (bool, error) {
	onTerminal := isCapableTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""
	color, err := choose("choices", flags.Lookup(colorFlag).Value.String(), map[string]bool{"auto": onTerminal, "always": true, "never": false})
	if err != nil {
		return false, usagef("--%s: %w", colorFlag, err)
	}
	return color, nil
}
