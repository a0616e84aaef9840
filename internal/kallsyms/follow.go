package kallsyms

import (
	"errors"
	"io"
	"sync"

	"github.com/perfx/perfx/internal/parallel"
)

const (
	// pieceSize is how much text arrives at a time. The kernel prints that much in a millisecond.
	pieceSize = 128 << 10
	// mostAhead is how many pieces may wait to be parsed, if the reader has a core to itself.
	mostAhead = 64
)

// piece is the next part of the text.
type piece struct {
	text []byte
	last bool
	err  error
}

func readPiece(source io.Reader, buffer []byte) piece {
	n, err := io.ReadFull(source, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return piece{buffer[:n], true, nil}
	}
	return piece{buffer[:n], err != nil, err}
}

// arrivals takes pieces from the reader to the parser, and their buffers back.
type arrivals struct {
	pieces chan piece
	spare  chan []byte
}

// Follow reads the running kernel's list in the background, and closes the source at its end. Some goroutine must
// then call Complete.
//
// Printing that list takes the kernel longer than all the rest of a small report, so the reader does nothing else, and
// a question waits only until its answer has been parsed. That relies on the kernel's own symbols coming first and by address.
func Follow(source io.ReadCloser) *List {
	ahead := mostAhead
	if parallel.Workers() == 1 {
		ahead = 1
	}
	a := &arrivals{make(chan piece, ahead), make(chan []byte, ahead+2)}
	go func() {
		defer close(a.pieces)
		defer source.Close()
		for last := false; !last; {
			var buffer []byte
			select {
			case buffer = <-a.spare:
			default:
				buffer = make([]byte, pieceSize)
			}
			next := readPiece(source, buffer)
			a.pieces <- next
			last = next.last
		}
	}()
	list := newList()
	list.arriving = a
	return list
}

// Complete parses a list from Follow as it arrives, and copies its text to out. Later calls only wait for the first.
func (l *List) Complete(out io.Writer) (err error) {
	l.completed.Do(func() {
		if l.arriving == nil {
			return
		}
		for next := range l.arriving.pieces {
			if !l.ended {
				l.take(next)
			}
			if err == nil && l.failure == nil {
				_, err = out.Write(next.text)
			}
			l.arriving.spare <- next.text
		}
		l.arriving = nil
	})
	return errors.Join(err, l.failure)
}

// Err waits until a list from Follow has shown an address, or says why it will not.
func (l *List) Err() error {
	defer l.await(func() bool { return l.shown }).Unlock()
	return l.failure
}

// await waits until enough reports true or the text ends. It returns the list's mutex, locked.
func (l *List) await(enough func() bool) *sync.Mutex {
	l.mutex.Lock()
	for !l.ended && !enough() {
		l.grown.Wait()
	}
	return &l.mutex
}
