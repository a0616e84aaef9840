package web

import (
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
)

// kind is the sort of code in a box.
type kind string

const (
	kindUser      kind = "user"
	kindKernel    kind = "kernel"
	kindJIT       kind = "JIT"
	kindInlined   kind = "inlined"
	kindWaiting   kind = "waiting"
	kindTruncated kind = "truncated"
	kindCommand   kind = "command"
)

// function is a row of a report by object and symbol, or the name of a thread.
type function struct {
	Name    string `json:"name"`
	Object  string `json:"object"`
	Kind    kind   `json:"kind"`
	Fill    string `json:"fill"`
	Unnamed bool   `json:"unnamed,omitempty"`
	// Labels are ever shorter ways to name it in a box.
	Labels []string `json:"labels"`
}

// labelFor returns what a box with room for some letters says.
func (f *function) labelFor(room int) string {
	var letters []rune
	for _, label := range f.Labels {
		if letters = []rune(label); len(letters) <= room {
			return label
		}
	}
	if room < 3 {
		return ""
	}
	return string(letters[:room-1]) + "…"
}

// function returns the number of a label's function. With an alignment, it is the same in both recordings.
func (g *Graph) function(calls *profile.CallTree, label int32, alignment *profile.Alignment) int32 {
	value := calls.Label(label)
	site, isCode := calls.Site(label)
	identity := *value
	if alignment != nil {
		identity = alignment.FunctionIdentity(*value)
	}
	if id, known := g.functionIDs[identity]; known {
		return id
	}
	f := function{Name: value.Text, Kind: kindCommand}
	if isCode {
		f = function{Name: profile.FunctionLabel(value), Object: safetext.Clean(value.Scope), Kind: kindOf(site), Unnamed: value.Text == ""}
	}
	if f.Unnamed && alignment != nil {
		f.Name = profile.UnknownName // it stands for many addresses
	}
	f.Name = safetext.Clean(f.Name)
	g.functionIDs[identity] = g.addFunction(f)
	return g.functionIDs[identity]
}

func (g *Graph) addFunction(f function) int32 {
	switch f.Fill = g.Palette.fill(&f); {
	case f.Unnamed && f.Object != f.Name:
		f.Labels = []string{f.Object + " " + f.Name, f.Object} // an address means little without its object
	case f.Kind == kindCommand || f.Kind == kindJIT: // these follow no one language's rules
		f.Labels = []string{f.Name}
	default:
		f.Labels = profile.ShorterNames(f.Name)
	}
	g.Functions = append(g.Functions, f)
	return int32(len(g.Functions) - 1)
}

func kindOf(site profile.Site) kind {
	switch object := site.Place.Object; {
	case site.Frame.Object == profile.Truncated:
		return kindTruncated
	case site.Symbol.Name == perfdata.BlockedName || site.Symbol.Name == perfdata.PreemptedName:
		return kindWaiting
	case site.IsInlined():
		return kindInlined
	case site.Mode.IsKernel():
		return kindKernel
	case object != nil && object.Kind == locate.KindJIT:
		return kindJIT
	}
	return kindUser
}

type line struct {
	Name string `json:"name"`
	Text string `json:"text,omitempty"`
}

type position struct {
	file string
	line int
}

// line returns the number of the source line of a sampled frame, or zero.
func (g *Graph) line(frame profile.FrameID) int32 {
	place := &g.Current.Places[frame]
	source := place.Line(0)
	if g.frameLines[frame] != 0 || source.File == "" {
		return g.frameLines[frame]
	}
	at := position{source.File, source.Line}
	if g.lineIDs[at] == 0 {
		l := line{Name: safetext.Clean(profile.FormatLine(source, g.Current.Style.SourcePaths))}
		if g.input.Source != nil {
			text, note := g.input.Source(place.Object, source)
			l.Text = safetext.Clean(strings.TrimSpace(strings.ReplaceAll(text, "\t", " ")))
			if note = safetext.Clean(note); note != "" && !slices.Contains(g.Current.Notes, note) {
				g.Current.Notes = append(g.Current.Notes, note)
			}
		}
		g.lineIDs[at], g.Lines = int32(len(g.Lines)), append(g.Lines, l)
	}
	g.frameLines[frame] = g.lineIDs[at]
	return g.frameLines[frame]
}
