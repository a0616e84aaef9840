package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/event"
	"github.com/perfx/perfx/internal/view/text"
)

// isCompletionRequest reports whether a shell is asking for the words that could come next.
func isCompletionRequest(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// prepareCompletion teaches a tree of commands what their flags and words can be. No other run pays for it.
func prepareCompletion(cmd *cobra.Command) {
	flags := cmd.Flags()
	cmd.FParseErrWhitelist.UnknownFlags = true // a shortened option must not end the completion of the rest
	cmd.ValidArgsFunction = wordCompletion(cmd)
	flags.SetInterspersed(cmd.Annotations[workloadAnnotation] == "")
	var opposites []*pflag.Flag
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if isSwitch(flag) {
			opposites = append(opposites, flag)
			return
		}
		if _, separate := flag.Annotations[separateAnnotation]; separate {
			flag.NoOptDefVal = "" // so that the next word is completed as its value
		}
		complete := valueCompletion(cmd, flag)
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return complete(typed)
		}) // cannot fail: the flag exists, and is visited once
	})
	for _, flag := range opposites {
		if name := "no-" + flag.Name; cmd.Flag(name) == nil {
			flags.Bool(name, false, "the opposite of --"+flag.Name)
			flags.Lookup(name).Hidden = flag.Hidden || flag.DefValue != "true"
		}
	}
	for _, child := range cmd.Commands() {
		prepareCompletion(child)
	}
}

type completion func(typed string) ([]string, cobra.ShellCompDirective)

// wordCompletion completes the words that are not options. Nil leaves it to the shell, which offers files.
func wordCompletion(cmd *cobra.Command) cobra.CompletionFunc {
	var complete completion
	switch {
	case cmd.Name() == "list":
		complete = completeEvent
	case cmd.Name() == "config":
		var keys []string
		for _, s := range settings() {
			keys = append(keys, s.key)
		}
		complete = completeFrom(keys)
	case cmd.Name() == "annotate" || cmd.Args != nil && cmd.Args(cmd, []string{""}) != nil:
		return cobra.NoFileCompletions
	default:
		return nil
	}
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return complete(typed)
	}
}

func valueCompletion(cmd *cobra.Command, flag *pflag.Flag) completion {
	only := func(directive cobra.ShellCompDirective) completion {
		return func(string) ([]string, cobra.ShellCompDirective) { return nil, directive }
	}
	switch kind, _ := pflag.UnquoteUsage(flag); strings.ToLower(kind) {
	case "file", "files", "paths", "recording", "program", "command":
		return only(cobra.ShellCompDirectiveDefault)
	case "directory":
		return only(cobra.ShellCompDirectiveFilterDirs)
	case "events":
		return completeEvent
	}
	return completeFrom(choices(cmd, flag))
}

// choices returns the values of a flag. Most flags list theirs in their help, which is then the one place to add another.
func choices(cmd *cobra.Command, flag *pflag.Flag) (values []string) {
	if listed := listedChoices(flag.Usage); len(listed) > 1 {
		return listed
	}
	switch cmd.Name() + " " + flag.Name {
	case "export format":
		for _, format := range exportFormats() {
			values = append(values, format.name)
		}
	case "flamegraph format":
		return []string{"html", "svg"}
	case "diff compute":
		return []string{"delta", "delta-abs", "ratio", "wdiff", "cycles"}
	case "diff sort", "report fields":
		return text.ColumnNames()
	case "top fields":
		return append(listedChoices(cmd.Flag("sort").Usage), "overhead", "overhead_children", "sample", "period")
	case "top call-graph":
		return []string{"auto", "fp", "dwarf", text.GraphAbsolute, text.GraphRelative, text.GraphFlat, text.OrderCaller, text.OrderCallee}
	case "report percentage", "top percentage", "diff percentage":
		return []string{"absolute", "relative"}
	}
	return values
}

// listedChoices reads help such as "stacks: graph, flat or none; a limit; fp[,DEPTH] or dwarf (slow)".
func listedChoices(usage string) (values []string) {
	_, lists, _ := strings.Cut(usage, ": ")
	lists = regexp.MustCompile(`\[[^]]*]| \([^)]*\)`).ReplaceAllString(lists, "")
	name := regexp.MustCompile(`^[a-z][\w-]*$`)
	for list := range strings.SplitSeq(lists, ";") {
		words := strings.Split(strings.ReplaceAll(strings.TrimSpace(list), " or ", ", "), ", ")
		if !slices.ContainsFunc(words, func(word string) bool { return !name.MatchString(word) }) {
			values = append(values, words...)
		}
	}
	return values
}

// completeFrom completes the last item of a list such as comm,dso or {cycles,instructions} or +pid,-period.
func completeFrom(values []string) completion {
	return func(typed string) (matches []string, _ cobra.ShellCompDirective) {
		last := strings.TrimLeft(typed[strings.LastIndexByte(typed, ',')+1:], "{+-")
		for _, value := range values {
			if strings.HasPrefix(value, last) {
				matches = append(matches, strings.TrimSuffix(typed, last)+value)
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeEvent(typed string) ([]string, cobra.ShellCompDirective) {
	machine := event.Host()
	entries := slices.DeleteFunc(machine.List(), func(e event.Entry) bool {
		return (e.Kind == event.KindHardware || e.Kind == event.KindCache) && !machine.HasCorePMU()
	})
	if typed != "" { // thousands of tracepoints would bury the rest
		tracepoints, _ := machine.ListTracepoints() // a user who may not read them gets the others
		entries = append(entries, tracepoints...)
	}
	return completeFrom(event.Names(entries))(typed)
}
