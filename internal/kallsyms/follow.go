package kallsyms

import (
	"errors"
	"io"
	"sync"
)

// updateSize is how much text arrives at a time. The kernel prints that much in half a millisecond.
const updateSize = 64 << 10

// update is all the text so far.
type update struct {
	text []byte
	last bool
	err  error
}

// Follow reads the running kernel's list into a buffer in the background, and closes the source at its end.
//
// Printing that list takes the kernel longer than all the rest of a small report, so nothing holds up the reading:
// whoever asks a question parses what has arrived, and waits only until the answer is among it. That relies on
// the kernel's own symbols coming first and by address.
func Follow(source io.ReadCloser, buffer []byte) *List {
	const usualSymbols = 1 << 17
	updates := make(chan update, len(buffer)/updateSize+2)
	list := newList(usualSymbols)
	list.arrived = updates
	list.reading.Go(func() {
		defer source.Close()
		for size := 0; ; {
			n, err := io.ReadAtLeast(source, buffer[size:], updateSize)
			size += n
			switch {
			case err == nil:
				updates <- update{text: buffer[:size]}
				continue
			case errors.Is(err, io.ErrShortBuffer):
				err = errTooLarge
			case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
				err = nil
			}
			updates <- update{buffer[:size], true, err}
			return
		}
	})
	return list
}

// Complete parses what is left of a list from Follow. It holds up no question while the text is still arriving.
func (l *List) Complete() {
	l.reading.Wait()
	l.await(func() bool { return false }).Unlock()
}

// Err waits until a list from Follow has shown an address, or says why it will not.
func (l *List) Err() error {
	defer l.await(func() bool { return l.shown }).Unlock()
	return l.failure
}

// Copy writes the text of a list from Follow as it arrives.
func (l *List) Copy(out io.Writer) error {
	for written := 0; ; {
		mutex := l.await(func() bool { return len(l.text) > written })
		fresh, failure := l.text[written:], l.failure
		if mutex.Unlock(); len(fresh) == 0 || failure != nil {
			return failure
		}
		if _, err := out.Write(fresh); err != nil {
			return err
		}
		written += len(fresh)
	}
}

// await parses until enough reports true or the text ends. It returns the list's mutex, locked.
func (l *List) await(enough func() bool) *sync.Mutex {
	l.mutex.Lock()
	for l.arrived != nil && !enough() {
		l.take(<-l.arrived)
	}
	return &l.mutex
}
