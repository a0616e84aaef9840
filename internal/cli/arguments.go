package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perfx/perfx/internal/safetext"
)

const (
	workloadAnnotation = "workload"
	separateAnnotation = "separate value"
)

// takesWorkload makes a command's options end at its first other word.
func takesWorkload(cmd *cobra.Command) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[workloadAnnotation] = "yes"
}

// optionalValue lets a flag stand alone, meaning absent. A value must be attached: -z3 or --name=3.
func optionalValue(flags *pflag.FlagSet, name, absent string) {
	flags.Lookup(name).NoOptDefVal = absent
}

// optionalSeparateValue is optionalValue for a flag that also takes the next word, unless that is an option.
func optionalSeparateValue(flags *pflag.FlagSet, name, absent string) {
	optionalValue(flags, name, absent)
	flags.Lookup(name).Annotations = map[string][]string{separateAnnotation: nil}
}

// normalize finds the subcommand, and rewrites perf's styles of option as the one that pflag cannot misread:
// --name=value, with the other words after "--".
func normalize(root *cobra.Command, args []string) (*cobra.Command, []string, error) {
	if isCompletionRequest(args) || len(args) > 0 && (args[0] == "help" || args[0] == "completion") {
		return root, args, nil
	}
	n := normalizer{rest: args}
	n.enter(root)
	path, words := []string{}, []string{}
	for len(n.rest) > 0 {
		var err error
		switch word := n.next(); {
		case word == "--":
			words, n.rest = append(words, n.rest...), nil
		case strings.HasPrefix(word, "--"):
			err = n.long(word[2:])
		case isOption(word):
			err = n.short(word[1:])
		case len(words) == 0 && n.descend(word):
			path = append(path, word)
		case n.cmd.HasSubCommands() && !n.cmd.Runnable():
			err = usagef("there is no command %q%s%s", word, safetext.Suggest(word, commandNames(n.cmd)), missingCommands)
		case n.cmd.Annotations[workloadAnnotation] != "":
			words, n.rest = append([]string{word}, n.rest...), nil
		default:
			words = append(words, word)
		}
		if err != nil {
			return n.cmd, nil, err
		}
	}
	return n.cmd, slices.Concat(path, n.options, []string{"--"}, words), nil
}

type normalizer struct {
	cmd     *cobra.Command
	rest    []string
	options []string
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

func commandNames(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return names
}

func (n *normalizer) next() string {
	word := n.rest[0]
	n.rest = n.rest[1:]
	return word
}

func (n *normalizer) enter(cmd *cobra.Command) {
	n.cmd = cmd
	cmd.InitDefaultHelpFlag() // also brings in the parents' persistent flags
}

func (n *normalizer) descend(name string) bool {
	index := slices.IndexFunc(n.cmd.Commands(), func(c *cobra.Command) bool { return c.Name() == name || c.HasAlias(name) })
	if index >= 0 {
		n.keepAtRoot()
		n.enter(n.cmd.Commands()[index])
	}
	return index >= 0
}

// keepAtRoot sets the options that only go before a command's name, which cobra would give to that command.
func (n *normalizer) keepAtRoot() {
	n.options = slices.DeleteFunc(n.options, func(option string) bool {
		name, value, _ := strings.Cut(option[2:], "=")
		return !n.cmd.HasParent() && (name == paginateFlag || name == noPagerFlag) && n.cmd.Flags().Set(name, cmp.Or(value, "true")) == nil
	})
}

// isSwitch reports whether a flag takes no value.
func isSwitch(flag *pflag.Flag) bool {
	kind := flag.Value.Type()
	return kind == "bool" || kind == "count"
}

// short handles a bundle such as -ag or -F99.
func (n *normalizer) short(letters string) error {
	for i := range len(letters) {
		flag := n.cmd.Flags().ShorthandLookup(letters[i : i+1])
		if flag == nil {
			return usagef("option -%s is not supported", letters[i:i+1])
		}
		if attached := letters[i+1:]; !isSwitch(flag) {
			return n.emit(flag, attached, attached != "")
		}
		n.options = append(n.options, "--"+flag.Name)
	}
	return nil
}

// spelling is one way to write a long option.
type spelling struct {
	flag    *pflag.Flag
	negated bool
}

// spellings adds --no-X for each switch --X, and --X for each switch --no-X.
func (n *normalizer) spellings() map[string]spelling {
	all := map[string]spelling{}
	n.cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return // it means nothing to this command, or is only for the configuration to set
		}
		all[flag.Name] = spelling{flag: flag}
		opposite, negative := strings.CutPrefix(flag.Name, "no-")
		if !negative {
			opposite = "no-" + flag.Name
		}
		if _, taken := all[opposite]; !taken && isSwitch(flag) {
			all[opposite] = spelling{flag, true}
		}
	})
	return all
}

func (n *normalizer) long(word string) error {
	name, value, hasValue := strings.Cut(word, "=")
	all := n.spellings()
	if _, exact := all[name]; !exact {
		names := slices.Sorted(maps.Keys(all))
		matches := slices.DeleteFunc(slices.Clone(names), func(full string) bool { return !strings.HasPrefix(full, name) })
		switch {
		case len(matches) == 0:
			for i := range names {
				names[i] = "--" + names[i]
			}
			return usagef("option --%s is not supported%s", name, safetext.Suggest("--"+name, names))
		case len(matches) > 1:
			return usagef("option --%s is ambiguous: write --%s", name, strings.Join(matches, " or --"))
		}
		name = matches[0]
	}
	switch found := all[name]; {
	case !found.negated:
		return n.emit(found.flag, value, hasValue)
	case hasValue:
		return usagef("option --%s takes no value", name)
	default:
		return n.emit(found.flag, "0", true)
	}
}

func (n *normalizer) emit(flag *pflag.Flag, value string, hasValue bool) error {
	_, separate := flag.Annotations[separateAnnotation]
	switch {
	case hasValue:
	case flag.NoOptDefVal == "" && len(n.rest) == 0:
		return usagef("option --%s needs a value", flag.Name)
	case flag.NoOptDefVal == "", separate && len(n.rest) > 0 && !isOption(n.rest[0]):
		value = n.next()
	default:
		value = flag.NoOptDefVal
	}
	n.options = append(n.options, "--"+flag.Name+"="+value)
	return nil
}
