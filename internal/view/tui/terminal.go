package tui

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/charmbracelet/colorprofile"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

const (
	// Wrapping is off, so that a terminal which thinks a character wider than we do spoils only its line.
	takeScreen = ansi.SetModeAltScreenSaveCursor + ansi.HideCursor + ansi.ResetModeAutoWrap +
		ansi.SetModeMouseButtonEvent + ansi.SetModeMouseExtSgr + ansi.SetModeBracketedPaste
	giveScreenBack = ansi.ResetModeBracketedPaste + ansi.ResetModeMouseExtSgr + ansi.ResetModeMouseButtonEvent +
		ansi.SetModeAutoWrap + ansi.ShowCursor + ansi.ResetModeAltScreenSaveCursor

	// Not every terminal tells its background, but all answer the second question, and in order.
	questions  = ansi.RequestBackgroundColor + ansi.RequestPrimaryDeviceAttributes
	answerTime = time.Second

	// escapeTime is how long the Escape key waits for the rest of a sequence.
	escapeTime = 25 * time.Millisecond
)

// terminal shows lines, and does nothing between changes. A renderer that works by cells and frames would be
// most of what top costs.
type terminal struct {
	events chan uv.Event // closed when the input ends

	input  *os.File
	output io.Writer
	usual  *term.State // nil while the terminal is not ours
	asked  time.Time   // zero once the questions have been answered
	shown  []string
	frame  bytes.Buffer
}

func openTerminal() (t *terminal, err error) {
	t = &terminal{events: make(chan uv.Event, 64), input: os.Stdin, output: os.Stdout, asked: time.Now()}
	if !term.IsTerminal(int(t.input.Fd())) {
		if t.input, err = os.Open("/dev/tty"); err != nil {
			return nil, fmt.Errorf("cannot read keys: %w; use --stdio to get text", err)
		}
	}
	if colors := colorprofile.Env(os.Environ()); colors < colorprofile.ANSI256 {
		t.output = &colorprofile.Writer{Forward: os.Stdout, Profile: max(colors, colorprofile.ASCII)}
	}
	if err := t.take(); err != nil {
		return nil, err
	}
	_, _ = os.Stdout.WriteString(questions) // the first frame meets the same error
	reader := uv.NewTerminalReader(t.input, os.Getenv("TERM"))
	reader.EscTimeout = escapeTime
	go func() {
		defer close(t.events)
		_ = reader.StreamEvents(context.Background(), t.events) // it fails when the terminal has gone
	}()
	return t, nil
}

func (t *terminal) take() (err error) {
	if t.usual, err = term.MakeRaw(int(t.input.Fd())); err != nil {
		return fmt.Errorf("cannot read keys from the terminal: %w; use --stdio to get text", err)
	}
	_, err = os.Stdout.WriteString(takeScreen)
	return err
}

// giveBack waits for answers that are on their way, which the shell would take for typing.
func (t *terminal) giveBack() {
	for late := time.After(time.Until(t.asked.Add(answerTime))); !t.asked.IsZero(); {
		select {
		case event, more := <-t.events:
			if t.note(event); !more {
				t.asked = time.Time{}
			}
		case <-late:
			t.asked = time.Time{}
		}
	}
	if t.usual != nil {
		// Both fail only if the terminal has gone.
		_, _ = os.Stdout.WriteString(giveScreenBack)
		_, t.usual = term.Restore(int(t.input.Fd()), t.usual), nil
	}
}

// note must see every event.
func (t *terminal) note(event uv.Event) {
	if _, isAnswer := event.(uv.PrimaryDeviceAttributesEvent); isAnswer {
		t.asked = time.Time{}
	}
}

// suspend is what Ctrl-Z does in a terminal that is not raw.
func (t *terminal) suspend() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	t.giveBack()
	if syscall.Kill(0, syscall.SIGTSTP) == nil {
		select {
		case <-continued:
		case <-time.After(time.Second): // with no shell to continue it, a process is not stopped
		}
	}
	return t.take()
}

// measure returns the size, and has the next frame drawn afresh.
func (t *terminal) measure() (width, height int) {
	t.shown = nil
	width, height, _ = term.GetSize(int(os.Stdout.Fd())) // a serial line has none
	return cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
}

// show writes the lines that have changed.
func (t *terminal) show(lines []string) error {
	t.frame.Reset()
	t.frame.WriteString(ansi.SetModeSynchronizedOutput)
	for row, line := range lines {
		if row >= len(t.shown) || line != t.shown[row] {
			t.frame.WriteString(ansi.CursorPosition(1, row+1) + ansi.EraseLineRight)
			t.frame.WriteString(line)
		}
	}
	if t.shown = lines; t.frame.Len() == len(ansi.SetModeSynchronizedOutput) {
		return nil
	}
	t.frame.WriteString(ansi.ResetModeSynchronizedOutput)
	_, err := t.output.Write(t.frame.Bytes())
	return err
}
