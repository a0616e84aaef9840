//go:build linux

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manPages returns the pages of a command and of all below it, by name. They say what --help says.
// Cobra's own generator reads help as Markdown, and shows neither the names of values nor which are optional.
func (r *release) manPages(cmd *cobra.Command) map[string][]byte {
	cmd.InitDefaultHelpFlag()
	var p page
	p.line(`.TH %s 1 %s "perfx %s" "perfx manual"`, strings.ToUpper(pageName(cmd)), r.date.Format(time.DateOnly), r.version)
	p.line(".nh\n.ad l\n.SH NAME\n%s \\- %s", roff(pageName(cmd)), roff(cmd.Short))
	p.line(".SH SYNOPSIS\n.B %s\n%s", roff(cmd.CommandPath()), roff(synopsis(cmd)))
	p.line(".SH DESCRIPTION")
	p.paragraphs(cmp.Or(cmd.Long, cmd.Short+"."))

	pages := map[string][]byte{}
	if cmd.HasAvailableSubCommands() {
		p.line(".SH COMMANDS")
	}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			p.line(".TP\n.BR %s (1)\n%s", roff(pageName(child)), roff(child.Short))
			maps.Copy(pages, r.manPages(child))
		}
	}
	p.line(".SH OPTIONS")
	cmd.LocalFlags().VisitAll(p.option)
	cmd.InheritedFlags().VisitAll(p.option)
	if cmd.Example != "" {
		p.line(".SH EXAMPLES\n.nf\n%s\n.fi", roff(cmd.Example))
	}
	if !cmd.HasParent() {
		p.line(".SH EXIT STATUS")
		p.paragraphs("0 for a whole result, 1 for a failure, 2 for wrong usage, and 3 for a partial result from a damaged file. " +
			"A command that runs a program returns that program's status, or 128+N if signal N ended it.")
	}
	p.line(".SH SEE ALSO")
	if cmd.HasParent() {
		p.line(".BR %s (1)", roff(pageName(cmd.Parent())))
	}
	p.paragraphs("The manual, in " + docDir + " under /usr or wherever perfx is installed.")
	pages[pageName(cmd)] = p.Bytes()
	return pages
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func synopsis(cmd *cobra.Command) string {
	_, words, _ := strings.Cut(cmd.Use, " ")
	switch {
	case cmd.HasAvailableSubCommands():
		return "[OPTIONS] COMMAND ..."
	case strings.Contains(words, "[OPTIONS]"):
		return words
	}
	return strings.TrimSpace("[OPTIONS] " + words)
}

type page struct{ bytes.Buffer }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// paragraphs fills text, except where it is indented.
func (p *page) paragraphs(text string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if paragraph = strings.ReplaceAll(paragraph, "\t", "  "); strings.HasPrefix(paragraph, " ") {
			p.line(".PP\n.nf\n%s\n.fi", roff(paragraph))
		} else {
			p.line(".PP\n%s", roff(strings.TrimLeft(paragraph, "# "))) // the help of completion has Markdown's headings
		}
	}
}

func (p *page) option(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	names := `\fB` + roff("--"+flag.Name) + `\fR`
	if flag.Shorthand != "" {
		names = `\fB` + roff("-"+flag.Shorthand) + `\fR, ` + names
	}
	switch kind := flag.Value.Type(); {
	case kind == "bool" || kind == "count":
	case flag.NoOptDefVal != "":
		names += `[=\fI` + roff(value) + `\fR]`
	default:
		names += ` \fI` + roff(value) + `\fR`
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	p.line(".TP\n%s\n%s", names, roff(usage))
}

// roff makes text print as it is, so that what is copied from a page works in a shell.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`, "\n.", "\n\\&.").Replace("\n" + text)
	return text[1:]
}
