package cli

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/recorder"
	"github.com/perfx/perfx/internal/view/summary"
)

const (
	// fewSamples leaves a share of 10% uncertain by about a third of itself, 19 times in 20.
	fewSamples = 300
	// A workload that is on a CPU for less than this part of its run is mostly waiting.
	waitingShare = 0.5
	// goroutineRoot matches the outermost frame of every goroutine, and none of the scheduler's, such as goexit0.
	goroutineRoot = `goexit\b`
)

type profileFlags struct {
	recordFlags
	quality []string
}

func newProfileCommand() *cobra.Command {
	var f profileFlags
	cmd := &cobra.Command{
		Use:   "profile [OPTIONS] [COMMAND...]",
		Short: "Record a command or process with whole stacks, and summarize it",
		Long: `Record a command or process with whole stacks, and summarize it.

This is 'perfx record -g', whose options it takes, followed by one screen: where the time went, the hottest
call paths, the profile's quality, and what to run next. It also writes a flame graph page beside the
recording. The exit status is the command's.`,
		Example: `  perfx profile -- ./server --port 8080
  perfx profile -p 1234
  perfx profile -F 4000 -o build.data -- make`,
		RunE: f.run,
	}
	takesWorkload(cmd)
	f.register(cmd.Flags())
	return cmd
}

func (f *profileFlags) run(cmd *cobra.Command, workload []string) error {
	path := f.options.Output
	if !isFileName(path) {
		return usagef("profile reads its recording back, so -o must name a file; for a pipe, use 'perfx record -g -o -'")
	}
	f.sampling.stacks = true
	result, err := f.record(cmd, workload, func(format string, args ...any) { f.quality = append(f.quality, fmt.Sprintf(format, args...)) })
	if result == nil {
		return err
	}
	input := inputFlags{path: path, force: true}
	summarized := input.read(cmd, func(r *perfdata.Reader) error { return f.summarize(cmd, r, result) })
	return cmp.Or(err, summarized, error(exitStatus(result.Status)))
}

func (f *profileFlags) summarize(cmd *cobra.Command, r *perfdata.Reader, result *recorder.Result) error {
	reading := readingFlags{demangle: true, noParameters: true, wall: result.Waits != nil && len(f.sampling.events.specs) == 0}
	session, err := reading.open(cmd, r, true)
	if err != nil {
		return err
	}
	p, err := session.Profile(analyze.Grain{Detail: profile.Detail{Inlines: true}})
	if err != nil {
		return err
	}
	if result.Stacks.Total() == 0 && session.Quality.Unwound.Total() > 0 { // --call-graph dwarf
		f.quality = append(f.quality, session.Quality.Unwound.Summary())
	}
	s := summary.Summary{Title: profileTitle(session.Header, result)}
	s.Width, _, _ = term.GetSize(int(os.Stdout.Fd()))
	s.Quality = slices.Concat(f.quality, f.judgeWaiting(p, session.Header, result), judgeProfile(p, result), session.Resolver.Finder.Warnings())
	if reading.wall && runsGo(p) && !result.UserOnly {
		s.Goroutines = regexp.MustCompile(goroutineRoot)
	}
	if result.Samples > 0 {
		s.Next = nextSteps(f.options.Output, reading.wall, s.Goroutines != nil)
		if page, err := writePageBeside(cmd, f.options.Output, reading.wall); err != nil {
			notice(cmd, "there is no flame graph: %v", err)
		} else {
			s.Next = slices.Insert(s.Next, 0, summary.Step{Command: "xdg-open " + shellquote.Join(page), Purpose: "the flame graph, in a browser"})
		}
	}
	return s.Write(cmd.OutOrStdout(), p)
}

func profileTitle(header *perfdata.Header, result *recorder.Result) string {
	title := "Profile by " + header.Events[0].Name
	if len(header.Events) > 1 && header.Events[0].Name != analyze.WallName {
		title += fmt.Sprintf(" (the first of %d events)", len(header.Events))
	}
	title += fmt.Sprintf(": %v elapsed", result.Elapsed.Round(time.Millisecond))
	if result.User+result.System > 0 {
		title += fmt.Sprintf(", %v user, %v system", result.User.Round(time.Millisecond), result.System.Round(time.Millisecond))
	}
	return title
}

// judgeProfile says what the recorder could not know about a profile's worth.
func judgeProfile(p *profile.Profile, result *recorder.Result) (notes []string) {
	switch {
	case result.Samples == 0:
		notes = append(notes, "there are no samples; profile a longer run, or raise the rate with -F")
	case result.Samples < fewSamples:
		notes = append(notes, "so few samples give only rough shares; profile a longer run, or raise the rate with -F")
	}
	if len(p.Samples) > 0 {
		notes = append(notes, cmp.Or(nameGap(p), "at least 99% of the samples have a function name"))
	}
	if object := hottestWithoutLines(p); object != "" {
		notes = append(notes, object+" has no line table, so its source lines and inlined functions are missing; build it with -g, or install its debug package")
	}
	return notes
}

// hottestWithoutLines names the object of the hottest function, if that is in a program or library and has no source line.
func hottestWithoutLines(p *profile.Profile) string {
	table := p.Tabulate(profile.Query{Keys: profile.KeysNamed(profile.KeySymbol)}).Table([]int32{0})
	if table.Sort(profile.Criterion{Measure: func(s *profile.Stat) uint64 { return s.Period }}); len(table.Rows) == 0 {
		return ""
	}
	site := table.Site(&table.Rows[0])
	object := site.Place.Object
	if object == nil || object.Kind != locate.KindFile || site.Symbol.Name == "" || strings.HasSuffix(site.Symbol.Name, "@plt") ||
		p.Resolver.Table(object).SourceLine(site.Offset, site.Version).File != "" {
		return ""
	}
	return object.ShortName
}

// judgeWaiting says when the time that the user is looking for may not be in the profile.
func (f *profileFlags) judgeWaiting(p *profile.Profile, header *perfdata.Header, result *recorder.Result) (notes []string) {
	if result.Waits == nil {
		ran, known := result.User+result.System, result.User+result.System > 0
		if !known && f.target.chosen.HasTasks() && header.Events[0].Attr.IsClock() && result.LostSamples == 0 {
			ran, known = time.Duration(p.Tabulate(profile.Query{}).Table([]int32{0}).Totals[0].Period), true
		}
		busy := float64(ran) / float64(result.Elapsed)
		if !known || busy >= waitingShare {
			return nil
		}
		notes = append(notes, fmt.Sprintf("it ran on a CPU for only %.0f%% of the time, so it mostly waited, or the machine was busy; add --off-cpu to see which, and where", 100*busy))
	}
	if runsGo(p) {
		notes = append(notes, "a goroutine that waits for a mutex, a channel, a timer or the network blocks no thread, so --off-cpu sees only "+
			"the waits in files, other system calls and C; Go's goroutine profile (/debug/pprof/goroutine) shows the rest")
	}
	return notes
}

func runsGo(p *profile.Profile) bool {
	return slices.ContainsFunc(p.Places, func(place profile.Place) bool {
		name := strings.TrimSuffix(place.Symbol.Name, ".abi0")
		return name == "runtime.goexit" || name == "runtime.mcall" || name == "runtime.mstart"
	})
}

func nextSteps(path string, wall, goroutines bool) []summary.Step {
	var input string
	if path != defaultRecording {
		input = " -i " + shellquote.Join(path)
	}
	steps := []summary.Step{
		{Command: "perfx report" + input + " --no-children", Purpose: "each function, and who calls it"},
		{Command: "perfx report" + input + " --percent-limit 1", Purpose: "the call tree from the top"},
		{Command: "perfx report" + input + " -g none -s srcline", Purpose: "source lines, with what they call"},
		{Command: "perfx annotate" + input + " --percent-limit 5", Purpose: "the hottest instructions"},
	}
	if goroutines {
		steps = slices.Insert(steps, 0, summary.Step{Command: "perfx report" + input + " --wall -x -p '" + goroutineRoot + "'", Purpose: "the same without Go's idle threads"})
	}
	if wall {
		steps = slices.Insert(steps, 0, summary.Step{Command: "perfx report" + input + " --wall", Purpose: "running and waiting time together"})
	}
	return steps
}
