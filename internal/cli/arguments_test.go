package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestPerfStyleOptions(t *testing.T) {
	for typed, want := range map[string]string{
		"run -ag -F99 -vv ls -l": "run --all --graph=auto --freq=99 --verbose --verbose -- ls -l",
		"run -F 99 -- -x":        "run --freq=99 -- -x",
		"run --fr 5 --no-chi":    "run --freq=5 --children=0 --",
		"run --inherit --no-inh": "run --no-inherit=0 --no-inherit=true --",
		"run -z ls":              "run --zip=1 -- ls",
		"run -az7":               "run --all --zip=7 --",
		"run -g none -a":         "run --graph=none --all --",
		"run -g -a":              "run --graph=auto --all --",
		"run -F -5 --freq=a=b":   "run --freq=-5 --freq=a=b --",
		"show one --all two":     "show --all=true -- one two",
		"run --no":               "option --no is ambiguous: write --no-all or --no-children or --no-help or --no-inherit or --no-verbose",
		"run --chidlren":         "option --chidlren is not supported; did you mean --children?",
		"run -aQ":                "option -Q is not supported",
		"run -F":                 "option --freq needs a value",
		"run --no-all=1":         "option --no-all takes no value",
		"shwo":                   `there is no command "shwo"; did you mean show?`,
	} {
		root, run, show := &cobra.Command{}, &cobra.Command{Use: "run"}, &cobra.Command{Use: "show"}
		root.AddCommand(run, show)
		takesWorkload(run)
		show.Flags().BoolP("all", "a", false, "")
		flags := run.Flags()
		flags.BoolP("all", "a", false, "")
		flags.Bool("children", true, "")
		flags.Bool("no-inherit", false, "")
		flags.CountP("verbose", "v", "")
		flags.StringP("freq", "F", "", "")
		flags.StringP("graph", "g", "", "")
		flags.StringP("zip", "z", "", "")
		optionalSeparateValue(flags, "graph", "auto")
		optionalValue(flags, "zip", "1")

		_, args, err := normalize(root, strings.Fields(typed))
		got := strings.Join(args, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", typed, got, want)
		}
	}
}
