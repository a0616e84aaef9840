package parallel

import (
	"io"
	"sync"
)

// piecesAhead, for each worker, may wait to be written. A worker then seldom sleeps because another's piece is slow.
const piecesAhead = 4

// pieceRoom is enough for most pieces. Pages that are not touched cost nothing, while growing leaves garbage behind.
const pieceRoom = 1 << 20

// Printer formats pieces of text side by side and writes them in order, through a bounded window of buffers.
type Printer struct {
	out    io.Writer
	window []piece // by index, modulo its length
}

type piece struct {
	text  []byte
	err   error
	ready bool
}

// NewPrinter returns a printer to out.
func NewPrinter(out io.Writer) *Printer { return &Printer{out, make([]piece, piecesAhead*Workers())} }

// Print writes pieces 0 to n-1, each of which format appends to dst. Workers are as in Each.
func (p *Printer) Print(n int, format func(dst []byte, worker, index int) []byte) error {
	var (
		moved   = sync.NewCond(new(sync.Mutex))
		next    int // to be written
		failure error
	)
	return Each(n, func(worker, index int) error {
		moved.L.Lock()
		for index >= next+len(p.window) {
			moved.Wait()
		}
		moved.L.Unlock()
		own := &p.window[index%len(p.window)]
		if own.text == nil {
			own.text = make([]byte, 0, pieceRoom)
		}
		own.err = Guard(func() error {
			own.text = format(own.text[:0], worker, index)
			return nil
		})
		moved.L.Lock()
		defer moved.L.Unlock()
		// Whoever finishes the next piece writes it, and those after it that are ready.
		for own.ready = true; index == next && own.ready; index, own = next, &p.window[next%len(p.window)] {
			err := failure
			if err == nil {
				err = own.err
			}
			if err == nil && len(own.text) > 0 {
				moved.L.Unlock()
				_, err = p.out.Write(own.text)
				moved.L.Lock()
			}
			failure, own.ready = err, false
			next++
			moved.Broadcast()
		}
		return failure
	})
}
