package parallel

import (
	"io"
	"sync"
)

// Printer formats pieces of text side by side and writes them in order. It keeps one buffer for each worker.
type Printer struct {
	out     io.Writer
	buffers [][]byte
}

// NewPrinter returns a printer to out.
func NewPrinter(out io.Writer) *Printer { return &Printer{out, make([][]byte, Workers())} }

// Print writes pieces 0 to n-1, each of which format appends to dst. Workers are as in Each.
func (p *Printer) Print(n int, format func(dst []byte, worker, index int) []byte) error {
	var (
		turn    = sync.NewCond(new(sync.Mutex))
		next    int
		failure error
	)
	return Each(n, func(worker, index int) error {
		err := Guard(func() error {
			p.buffers[worker] = format(p.buffers[worker][:0], worker, index)
			return nil
		})
		turn.L.Lock()
		defer turn.L.Unlock()
		for next != index {
			turn.Wait()
		}
		if failure == nil {
			failure = err
		}
		if text := p.buffers[worker]; failure == nil && len(text) > 0 {
			_, failure = p.out.Write(text)
		}
		next++
		turn.Broadcast()
		return failure
	})
}
