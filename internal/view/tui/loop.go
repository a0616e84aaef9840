package tui

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	uv "github.com/charmbracelet/ultraviolet"

	"github.com/perfx/perfx/internal/parallel"
)

const (
	// patience is how long a frame waits for a job, so that a quick one shows only its result.
	patience     = 40 * time.Millisecond
	mostForeseen = 500_000 // distinct samples
)

// loop joins a browser to the terminal, and runs its jobs.
type loop struct {
	*browser
	terminal *terminal
	signals  chan os.Signal
	updates  <-chan *Snapshot // nil after the last
	done     chan func() error
	late     <-chan time.Time // not nil while a frame waits
	typed    []uv.Event       // that have not been handled
}

// Run browses until the user quits or a signal comes, and then restores the terminal.
func Run(options Options, first *Snapshot) (err error) {
	if options.Updates == nil && options.Stacks {
		first.OrderByStack()
	}
	l := &loop{browser: newBrowser(options, first), signals: make(chan os.Signal, 4), done: make(chan func() error, 1)}
	if !first.Last {
		l.updates = options.Updates
	}
	signal.Notify(l.signals, syscall.SIGWINCH, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(l.signals)
	if l.terminal, err = openTerminal(); err != nil {
		return err
	}
	defer l.terminal.giveBack()
	l.width, l.height = l.terminal.measure()
	// A live profile is soon replaced, and the trees of a large one take memory that only a key should ask for.
	if view := l.view; options.Updates == nil && options.Stacks && len(first.Samples) <= mostForeseen {
		go func() { _ = guarded(func() { l.foresee(view) }) }() // the job that needs the work meets the same failure
	}
	return parallel.Guard(func() (err error) {
		for !l.quits && err == nil {
			err = l.step()
		}
		return err
	})
}

// step takes the next thing that happens. Before it waits for one, it draws, unless a job is about to end.
func (l *loop) step() error {
	if l.startJob(); !l.busy {
		l.late = nil
	}
	// Keys that are typed ahead mean the rows that the keys before them lead to.
	if len(l.typed) > 0 && l.view.choice == l.choice {
		event := l.typed[0]
		if l.typed = l.typed[1:]; !l.handle(event) {
			return nil
		}
		defer func() { l.width, l.height = l.terminal.measure() }()
		return l.terminal.suspend()
	}
	if l.late == nil && len(l.terminal.events) == 0 && l.terminal.show(l.screen()) != nil {
		l.quits = true // the terminal has gone
		return nil
	}
	select {
	case event, more := <-l.terminal.events:
		l.terminal.note(event)
		key, _ := event.(uv.KeyPressEvent)
		l.typed, l.quits = append(l.typed, event), !more || key.String() == "ctrl+c"
	case caught := <-l.signals:
		l.quits = caught != syscall.SIGWINCH
		l.width, l.height = l.terminal.measure()
	case snapshot, more := <-l.updates:
		if l.quits = !more; more {
			if l.receive(snapshot); snapshot.Last {
				l.updates = nil
			}
		}
	case finish := <-l.done:
		l.busy = false
		return finish()
	case <-l.late:
		l.late = nil
	}
	return nil
}

// handle reports whether the event asks to be suspended.
func (b *browser) handle(event uv.Event) (suspends bool) {
	switch e := event.(type) {
	case uv.BackgroundColorEvent:
		b.theme = newTheme(b.colored, !e.IsDark())
	case uv.KeyPressEvent:
		if e.String() == "ctrl+z" {
			return true
		}
		b.press(e)
	case uv.PasteEvent:
		b.prompt.insert(e.Content)
	case uv.MouseClickEvent:
		if e.Button == uv.MouseLeft {
			b.clickAt(e.X, e.Y)
		}
	case uv.MouseWheelEvent:
		const lines = 3
		b.page().scroll(map[uv.MouseButton]int{uv.MouseWheelUp: -lines, uv.MouseWheelDown: lines}[e.Button])
	}
	return false
}

func (l *loop) startJob() {
	if l.busy {
		return
	}
	work := l.nextJob()
	if work == nil {
		return
	}
	if l.busy = true; l.late == nil {
		l.late = time.After(patience)
	}
	go func() {
		var apply func()
		err := guarded(func() { apply = work() })
		l.done <- func() error {
			if err == nil {
				apply()
			}
			return err
		}
	}()
}

// guarded turns a panic into an error, so that the terminal is restored before anyone reads it.
func guarded(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return parallel.Guard(func() error { work(); return nil })
}
