package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/creack/pty"
)

// press is one key, and the name of its row.
type press struct{ name, key string }

func presses() []press {
	const down, end, home, enter, eraseLine = "\x1b[B", "\x1b[F", "\x1b[H", "\r", "\x15"
	return []press{
		{"move", down}, {"last row", end}, {"first row", home},
		{"unfold", enter}, {"unfold all below", "e"}, {"unfold all below", "e"}, {"fold", "C"},
		{"sort", "o"}, {"unfold", enter}, {"fold", "C"}, {"sort", "o"},
		{"zoom into a command", "t"}, {"unfold in a zoom", enter}, {"fold", "C"}, {"zoom out", "t"}, {"zoom into an object", "d"}, {"zoom out", "d"},
		{"zoom into the kernel", "k"}, {"relative shares", "F"}, {"relative shares", "F"}, {"zoom out", "k"},
		{"list threads", "T"}, {"move", down}, {"zoom into a thread", enter}, {"zoom out", "t"},
		{"search", "/"}, {"search", "r"}, {"search", eraseLine}, {"search", enter},
		{"flame graph", "g"}, {"move", down}, {"zoom into a box", enter}, {"invert", "r"}, {"invert", "r"},
		{"zoom the flame graph", "k"}, {"zoom the flame graph", "k"}, {"back", "g"},
		{"sort", "o"}, {"annotate", "a"}, {"back", "q"}, {"sort", "o"}, {"unfold the screen", "E"},
	}
}

// timeKeys prints how long the browser takes over each kind of key, on the fp input: the slowest of its presses.
func (s *session) timeKeys() error {
	recording, err := s.recording("fp")
	if err != nil {
		return err
	}
	times := make([][]float64, len(presses()))
	for range s.runs {
		if err := s.browse(recording, times); err != nil {
			return err
		}
	}
	var names []string
	slowest := map[string]float64{}
	for i, p := range presses() {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
		slowest[p.name] = max(slowest[p.name], median(times[i]))
	}
	printCells("Key", "ms")
	printCells("---", "---")
	for _, name := range names {
		printCells(name, fmt.Sprintf("%.0f", 1000*slowest[name]))
	}
	return nil
}

// browse adds a time for each press. It runs until the browser's last write, and so has all the work that the key starts.
func (s *session) browse(recording string, times [][]float64) error {
	cmd := exec.Command(s.perfx.path, "report", "-i", recording)
	cmd.Env = []string{"HOME=" + s.scratch, "TERM=xterm-256color"}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 160})
	if err != nil {
		return err
	}
	defer func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() }()
	busy := make(chan bool, 1024) // for each write, whether it says that more will follow
	go func() {
		defer close(busy)
		text := make([]byte, 1<<20)
		for n, err := terminal.Read(text); err == nil; n, err = terminal.Read(text) {
			busy <- bytes.Contains(text[:n], []byte("working"))
		}
	}()
	if _, err := lastWrite(busy, 1500*time.Millisecond); err != nil {
		return err
	}
	for i, p := range presses() {
		start := time.Now()
		_, err := terminal.WriteString(p.key)
		last, silent := lastWrite(busy, 300*time.Millisecond)
		if err := errors.Join(err, silent); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		times[i] = append(times[i], last.Sub(start).Seconds())
	}
	return nil
}

// lastWrite returns when the browser last wrote before a silence.
func lastWrite(busy <-chan bool, silence time.Duration) (last time.Time, err error) {
	const patience = 30 * time.Second
	for wait := patience; ; {
		select {
		case working, open := <-busy:
			if !open {
				return last, errors.New("the browser has ended")
			}
			if last, wait = time.Now(), silence; working {
				wait = patience
			}
		case <-time.After(wait):
			if wait == patience {
				return last, errors.New("the browser does not answer")
			}
			return last, nil
		}
	}
}
