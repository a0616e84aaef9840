package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
	"github.com/perfx/perfx/internal/view/text"
)

// subjectBindings are the keys that the table and the flame graph share.
func (b *browser) subjectBindings(current func() subject) []binding {
	event := binding{keys: "tab", help: "show the next event", run: func() { b.turnEvent(1) }}
	if len(b.view.groups) > 1 {
		event.footer = "event"
	}
	return []binding{
		{keys: "a", help: "show the function's source and assembly", footer: "annotate", run: func() { b.annotate(current().function) }},
		event,
		{keys: "shift+tab", help: "show the event before", run: func() { b.turnEvent(-1) }},
		{keys: "t", help: "zoom into this line's thread, or out again", footer: "thread", run: func() { b.zoomThread(current().thread) }},
		{keys: "T", help: "pick a thread from a list", run: b.listThreads},
		{keys: "d", help: "zoom into this line's object, or out again", footer: "object", run: func() { b.zoomObject(current().object) }},
		{keys: "k", help: "zoom into the kernel, or out again", run: b.zoomKernel},
		{keys: "F", help: "give shares of the zoomed samples, or of all", run: func() { b.choice.relative = !b.choice.relative }},
		{keys: "V", help: "show the whole paths of objects, or their names", run: func() { b.choice.paths = !b.choice.paths }},
	}
}

func (b *browser) annotate(function *profile.Value) {
	switch {
	case function == nil:
		b.message = "This line is not a function; sort by symbol, or unfold the line and pick one"
	case function.Text == "":
		b.message = "This code has no name, so its start is not known; 'perfx symbols' says how to get the names"
	default:
		b.open(&listingPage{browser: b, wanted: new(*function)})
	}
}

func (b *browser) turnEvent(step int) {
	groups := b.view.groups
	if len(groups) < 2 {
		b.message = "No other event has samples"
		return
	}
	at := max(slices.IndexFunc(groups, func(g text.Group) bool { return g.Leader == b.choice.event }), 0)
	b.choice.event = groups[(at+step+len(groups))%len(groups)].Leader
}

func (b *browser) zoomThread(chosen thread) {
	switch {
	case b.choice.thread.key != "":
		b.choice.thread = thread{}
	case chosen.key == "":
		b.listThreads()
	default:
		b.choice.thread = chosen
	}
}

func (b *browser) zoomObject(name string) {
	switch {
	case b.choice.object != "":
		b.choice.object = ""
	case name == "":
		b.message = "This line is not in one object; sort by dso or symbol"
	default:
		b.choice.object = name
	}
}

func (b *browser) zoomKernel() {
	objects := b.view.Timeline.Objects()
	if at := slices.IndexFunc(objects, func(o *timeline.Object) bool { return o.Kind == locate.KindKernel }); at >= 0 {
		b.zoomObject(objects[at].ShortName)
	} else {
		b.message = "The kernel was not sampled"
	}
}

// zoomOut undoes one zoom, and reports whether there was any.
func (b *browser) zoomOut() bool {
	before := b.choice
	if b.choice.object = ""; before.object == "" {
		b.choice.thread = thread{}
	}
	return b.choice != before
}

func (b *browser) listThreads() {
	unzoomed := b.choice
	unzoomed.thread = thread{}
	query, _ := unzoomed.applied(b.Query, b.Report)
	query.Keys, query.Children = profile.KeysNamed(keyThread), false
	table := b.view.Tabulate(query).Table(b.view.group.Events)
	table.Sort(profile.Criterion{Measure: func(s *profile.Stat) uint64 { return s.Period }})
	items := []item{{key: " ", text: "all threads", run: func() { b.choice.thread = thread{} }}}
	for i := range table.Rows {
		chosen := threadOf(keyThread, table.Value(&table.Rows[i], 0))
		share := profile.Percent(table.Rows[i].Stats[0].Period, table.Totals[0].Period)
		items = append(items, item{shareText(share), safetext.Clean(chosen.name), func() { b.choice.thread = chosen }})
	}
	b.openMenu("Threads", items)
}

// shareText is as wide as a report's shares.
func shareText(percent float64) string { return fmt.Sprintf("%7.2f%%", percent) }

func (b *browser) askLimit() {
	b.prompt = &prompt{label: "Hide the rows below this percentage", entered: func(typed string) {
		if limit, err := strconv.ParseFloat(strings.Trim(typed, " %"), 64); err == nil && limit >= 0 && limit <= 100 {
			b.choice.limit = limit
		} else {
			b.message = "The limit must be a number from 0 to 100"
		}
	}}
}
