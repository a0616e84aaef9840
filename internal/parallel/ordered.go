package parallel

import (
	"cmp"
	"io"
	"sync"
)

// piecesAhead, for each worker, may wait to be written. A worker then seldom sleeps because another's piece is slow.
const piecesAhead = 4

// pieceRoom is enough for most pieces. Pages that are not touched cost nothing, while growing leaves garbage behind.
const pieceRoom = 1 << 20

// A piece that has grown to spillSize is written before it ends if its turn has come, and at mostHeld waits for that.
const spillSize, mostHeld = pieceRoom / 4, 4 * pieceRoom

// Printer formats pieces of text side by side and writes them in order, through a bounded window of buffers.
type Printer struct {
	out   io.Writer
	moved *sync.Cond // its lock guards the rest

	window  []piece  // by index, modulo its length
	free    [][]byte // the last one is reused first, so that few are ever touched
	next    int      // to be written
	failure error
}

type piece struct {
	text  []byte
	err   error
	ready bool
}

// NewPrinter returns a printer to out.
func NewPrinter(out io.Writer) *Printer {
	return &Printer{out: out, moved: sync.NewCond(new(sync.Mutex)), window: make([]piece, piecesAhead*Workers())}
}

// Print writes pieces 0 to n-1, each of which format appends to dst. Workers are as in Each.
func (p *Printer) Print(n int, format func(dst []byte, worker, index int) []byte) error {
	p.next, p.failure = 0, nil
	return Each(n, func(worker, index int) error {
		text := p.begin(index, n)
		err := Guard(func() error {
			text = format(text, worker, index)
			return nil
		})
		p.moved.L.Lock()
		defer p.moved.L.Unlock()
		p.window[index%len(p.window)] = piece{text, err, true}
		// Whoever finishes the next piece writes it, and those after it that are ready.
		for ; index == p.next && p.window[index%len(p.window)].ready; index++ {
			own := &p.window[index%len(p.window)]
			p.failure = cmp.Or(p.failure, own.err)
			p.write(own.text)
			p.free, *own = append(p.free, own.text[:0]), piece{}
			p.next++
			p.moved.Broadcast()
		}
		return p.failure
	})
}

// begin waits until the window reaches a piece, and returns a buffer for it.
func (p *Printer) begin(index, pieces int) (text []byte) {
	p.moved.L.Lock()
	defer p.moved.L.Unlock()
	for index >= p.next+len(p.window) {
		p.moved.Wait()
	}
	last := len(p.free) - 1
	if last < 0 && pieces == 1 {
		return nil // top prints a few lines again and again
	} else if last < 0 {
		return make([]byte, 0, pieceRoom)
	}
	text, p.free = p.free[last], p.free[:last]
	return text
}

// write is called with the lock held, by the worker whose turn it is.
func (p *Printer) write(text []byte) {
	if p.failure == nil && len(text) > 0 {
		p.moved.L.Unlock()
		_, err := p.out.Write(text)
		p.moved.L.Lock()
		p.failure = err
	}
}

// Spill is for a format whose pieces have no bound. It may write a piece's text so far, and returns what to append to.
func (p *Printer) Spill(text []byte, index int) []byte {
	if len(text) < spillSize {
		return text
	}
	p.moved.L.Lock()
	defer p.moved.L.Unlock()
	for index != p.next && len(text) >= mostHeld {
		p.moved.Wait()
	}
	if index != p.next {
		return text
	}
	p.write(text)
	return text[:0]
}
