package analyze

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/profile"
)

const (
	// maxHeld bounds the text that waits for its holes to be filled.
	maxHeld = 32 << 20
	// holeMark, which no clean text has, stands for a hole. The hole's number follows, in four bytes.
	holeMark, holeSize = 0, 5
)

// heldText lets Stream get on with its work while the kernel prints its symbols, which takes as long as unwinding
// thousands of stacks. Until they have come, it keeps the text back, with a hole for each kernel frame.
type heldText struct {
	out    io.Writer
	open   bool // it changes only between windows
	pieces [][]byte
	size   int

	mutex sync.Mutex
	holes []func(dst []byte) []byte
}

// AllowHoles tells Stream that its formatters write clean text and call Later. It makes use of that only for
// stack dumps: other samples take so little work for their text that holding it would cost more than it saves.
func (s *Session) AllowHoles() {
	printsAnyByte := func(e *perfdata.Event) bool { return e.Attr.SampleType.Has(abi.SampleRaw) }
	s.held.open = s.finder.AwaitsKernel() && !s.Header.Pipe &&
		slices.ContainsFunc(s.Header.Events, hasDumps) && !slices.ContainsFunc(s.Header.Events, printsAnyByte)
}

// MustWait reports whether a frame's text should be left to Later.
func (w *Worker) MustWait(id profile.FrameID) bool {
	return w.held.open && w.Frame(id).Mode == abi.ModeKernel
}

// Later appends a hole to a formatter's text. Fill is called for it at a time when no worker runs.
func (w *Worker) Later(dst []byte, fill func(dst []byte) []byte) []byte {
	h := &w.held
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.holes = append(h.holes, fill)
	return binary.LittleEndian.AppendUint32(append(dst, holeMark), uint32(len(h.holes)-1))
}

func (h *heldText) Write(text []byte) (int, error) {
	if !h.open {
		return h.out.Write(text)
	}
	h.pieces, h.size = append(h.pieces, bytes.Clone(text)), h.size+len(text)
	return len(text), nil
}

// release fills the holes and writes the text.
func (h *heldText) release() error {
	out := bufio.NewWriterSize(h.out, sliceBytes)
	for _, text := range h.pieces {
		for at := bytes.IndexByte(text, holeMark); at >= 0; at = bytes.IndexByte(text, holeMark) {
			_, _ = out.Write(text[:at]) // an error comes again from Flush
			_, _ = out.Write(h.holes[binary.LittleEndian.Uint32(text[at+1:])](out.AvailableBuffer()))
			text = text[at+holeSize:]
		}
		_, _ = out.Write(text)
	}
	h.open, h.pieces, h.holes = false, nil, nil
	return out.Flush()
}
