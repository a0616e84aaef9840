package annotate

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/view/pad"
	"github.com/perfx/perfx/internal/view/text"
)

// Page prints listings as text.
type Page struct {
	Style
	Browser bool // the layout of --stdio2
	Color   bool
}

// Write prints a listing of the events that go by a name, whose leader has an attr.
func (page *Page) Write(w io.Writer, l *annotation.Listing, eventName string, leader *abi.Attr) error {
	out, p := bufio.NewWriterSize(w, 64<<10), page.speller(l, page.Browser)
	if page.HotLines {
		p.writeSummary(out)
	}
	rule := "  "
	if eventName = safetext.Clean(eventName); page.Browser {
		p.writeBrowserTitle(out, eventName, leader)
	} else {
		p.writePlainTitle(out, eventName)
		rule = " : "
	}
	var line []byte
	p.each(func(row Row, measures, text []byte) {
		start, end := pad.Heat(row.Heat, page.Color)
		line = append(append(append(append(line[:0], start...), measures...), end...), rule...)
		if !row.IsSource {
			line = append(line, "  "...)
		}
		line = append(append(line, text...), '\n')
		_, _ = out.Write(line) // Flush reports it
	})
	return out.Flush()
}

func (p *speller) writePlainTitle(out io.Writer, eventName string) {
	object := p.Object.ShortName
	if p.FullPaths {
		object = p.Object.Name
	}
	width := len(p.appendMeasures(nil, nil))
	title := fmt.Sprintf(" %-*s|\tSource code & Disassembly of %s for %s (%d samples, percent: %v)",
		width, p.Titles(p.Listing), safetext.Clean(object), eventName, p.Local[0].Count, p.PercentType)
	fmt.Fprintf(out, "%s\n%s\n%*s :\n%*s : %016x <%s>:\n", title, strings.Repeat("-", len(title)+6), width, "", width, "", p.Address, safetext.Clean(p.Name))
}

func (p *speller) writeBrowserTitle(out io.Writer, eventName string, leader *abi.Attr) {
	var sum profile.Weight
	for _, weight := range p.Local {
		sum.Add(weight)
	}
	rate := ""
	if leader.Has(abi.AttrFreq) {
		rate = fmt.Sprintf(" %d Hz,", leader.SamplePeriod)
	}
	fmt.Fprintf(out, "Samples: %s,%s Event count (approx.): %d, [percent: %v]\n%s() %s\n %s\n", text.SamplesOf(sum.Count, len(p.Events), eventName),
		rate, sum.Period, p.PercentType, safetext.Clean(p.Name), safetext.Clean(p.Object.Name), p.Titles(p.Listing))
}

// writeSummary lists the lines that stand out, the heaviest first.
func (p *speller) writeSummary(out io.Writer) {
	byLine := map[string][]profile.Weight{}
	for i := range p.Instructions {
		if in := &p.Instructions[i]; p.heat(in.Weights) > 0 {
			where := p.where(in)
			if byLine[where] == nil {
				byLine[where] = make([]profile.Weight, len(in.Weights))
			}
			for column, weight := range in.Weights {
				byLine[where][column].Add(weight)
			}
		}
	}
	fmt.Fprintf(out, "\nSorted summary for file %s\n%s\n\n", safetext.Clean(p.Object.Name), strings.Repeat("-", 46))
	heaviest := func(a, b string) int {
		return cmp.Or(cmp.Compare(p.heat(byLine[b]), p.heat(byLine[a])), cmp.Compare(a, b))
	}
	for _, where := range slices.SortedFunc(maps.Keys(byLine), heaviest) {
		if p.heat(byLine[where]) <= pad.Warm {
			break
		}
		for column, weight := range byLine[where] {
			fmt.Fprintf(out, " %7.2f", p.Percent(weight, column, p.PercentType))
		}
		fmt.Fprintf(out, " %s\n", where)
	}
}
