// Package tui is the terminal browser of report, top and annotate.
//
// The browser is a stack of pages over one view of a profile. Whatever takes more than a moment is a job, which runs
// beside the browser, one at a time; until it is done, the pages go on showing what they had.
package tui

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"

	uv "github.com/charmbracelet/ultraviolet"

	"github.com/perfx/perfx/internal/annotation"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/view/annotate"
	"github.com/perfx/perfx/internal/view/text"
)

// Options says what to browse, and how it looks at first. The profile must keep threads apart.
type Options struct {
	Title      string
	Header     *perfdata.Header
	Report     text.Report
	Query      profile.Query
	Stacks     bool // the profile has them
	Annotation annotation.Options
	Listing    annotate.Style
	Function   *annotation.Function // to start at, or nil for the table
	Event      int                  // the leader of the events to start with

	// For a live profile.
	Updates <-chan *Snapshot // closed after the last; the browser ends if none has said that it is the last
	Zeroes  *atomic.Bool     // the browser's switch for dropping old samples at each update
}

// Snapshot is a profile, with what there is to say about it. The texts need not be clean.
type Snapshot struct {
	*profile.Profile
	Status  string   // always in sight
	Notices []string // shown when they first appear, and with the header
	Last    bool     // of a live profile
}

// page is one screenful, between the title and the status line.
type page interface {
	// draw returns a line of headings, and at most that many more.
	draw(height int) (heading string, lines []string)
	// detail describes what the cursor is on.
	detail() string
	bindings() []binding
	// click takes a position among the lines; the heading is at y = -1.
	click(x, y int)
	scroll(lines int)
	// prepare returns the job for what the page lacks of the browser's view, or nil.
	prepare() job
}

// job is slow work. It touches nothing of the browser's, but returns a function that does.
type job func() (apply func())

// binding is what some keys do. The footer and the help are made of the same list that key presses go through.
type binding struct {
	keys   string // with spaces between
	help   string
	footer string // a word or two, if it is to be in the footer
	run    func()
}

type browser struct {
	Options
	theme         theme
	colored       bool
	width, height int

	snapshot, latest *Snapshot // they differ while paused
	paused           bool
	choice           choice
	view             *view
	pages            []page

	busy, quits bool
	prompt      *prompt
	message     string
}

func newBrowser(options Options, first *Snapshot) *browser {
	b := &browser{Options: options, colored: os.Getenv("NO_COLOR") == "", latest: new(Snapshot)}
	b.theme, b.choice = newTheme(b.colored, false), b.firstChoice()
	b.receive(first)
	b.view = b.newView(first, new(stock), b.choice)
	if b.open(newTablePage(b)); options.Function != nil {
		b.open(&listingPage{browser: b, function: *options.Function, isStart: true})
	}
	return b
}

func (b *browser) page() page { return b.pages[len(b.pages)-1] }

func (b *browser) open(p page) { b.pages = append(b.pages, p) }

// back leaves a page, and with the last of them the browser.
func (b *browser) back() {
	if len(b.pages) == 1 {
		b.quits = true
	} else {
		b.pages = slices.Delete(b.pages, len(b.pages)-1, len(b.pages))
	}
}

func (b *browser) receive(snapshot *Snapshot) {
	fresh := slices.DeleteFunc(slices.Clone(snapshot.Notices), func(notice string) bool { return slices.Contains(b.latest.Notices, notice) })
	if len(fresh) > 0 {
		b.message = strings.Join(fresh, ". ")
	}
	if b.latest = snapshot; !b.paused {
		b.snapshot = snapshot
	}
}

// nextJob serves the page first, so that updates which come fast cannot starve it.
func (b *browser) nextJob() job {
	snapshot, choice := b.snapshot, b.choice
	if b.view.choice == choice {
		if work := b.page().prepare(); work != nil || b.view.Snapshot == snapshot {
			return work
		}
	}
	kept := b.view.stock
	if b.view.Snapshot != snapshot {
		kept = new(stock)
	}
	return func() func() {
		next := b.newView(snapshot, kept, choice)
		return func() { b.view = next }
	}
}

func (b *browser) press(key uv.KeyPressEvent) {
	name := key.String()
	switch b.message = ""; {
	case b.prompt != nil:
		if b.prompt.press(key) {
			b.prompt = nil
		}
	default:
		for _, binding := range b.allBindings() {
			if slices.Contains(strings.Fields(binding.keys), name) {
				binding.run()
				return
			}
		}
		b.message = "That key does nothing here; ? lists the keys"
	}
}

// allBindings has the page's first, so that they win.
func (b *browser) allBindings() []binding {
	all := b.page().bindings()
	if _, isMenu := b.page().(*menuPage); isMenu {
		return all
	}
	if b.Updates != nil {
		all = append(all,
			binding{keys: "f", help: "pause the display, or go on", footer: "pause", run: b.pause},
			binding{keys: "z", help: "show only the latest samples, or let old ones fade", run: func() { b.Zeroes.Store(!b.Zeroes.Load()) }})
	}
	leave := "back"
	if listing, isListing := b.page().(*listingPage); len(b.pages) == 1 || isListing && listing.isStart {
		leave = "quit"
	}
	return append(all,
		binding{keys: "i", help: "show the recording's header, and all notices", run: b.showHeader},
		binding{keys: "? h f1 m", help: "list the keys; Enter runs the one that is picked", footer: "keys", run: b.showHelp},
		binding{keys: "q", help: "go back, or quit; Ctrl-C always quits", footer: leave, run: func() {
			if b.back(); leave == "quit" {
				b.quits = true
			}
		}})
}

func (b *browser) pause() { b.paused, b.snapshot = !b.paused, b.latest }
