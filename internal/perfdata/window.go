package perfdata

import (
	"errors"
	"io"
)

const readSize = batchSize

// window is the unread part of some input. With no source, data is all of it.
type window struct {
	data   []byte
	offset int64 // of data[0]

	source io.Reader
	buffer []byte
	err    error // why the source last gave nothing
}

// fill reads until data has n bytes, and reports whether it does. It may move data.
func (w *window) fill(n int) bool {
	for len(w.data) < n {
		if w.source == nil || w.err != nil {
			return false
		}
		// Starting again at the front whenever that is free leaves most of the buffer untouched by a slow source.
		if cap(w.data) < n || len(w.data) == 0 {
			if len(w.buffer) < n+n/2 {
				w.buffer = make([]byte, max(readSize, 2*n))
			}
			w.data = w.buffer[:copy(w.buffer, w.data)]
		}
		var count int
		count, w.err = w.source.Read(w.data[len(w.data):cap(w.data)])
		w.data = w.data[:len(w.data)+count]
	}
	return true
}

// skip consumes up to n bytes and returns how many there were.
func (w *window) skip(n uint64) (skipped uint64) {
	for skipped < n && w.fill(1) {
		step := min(n-skipped, uint64(len(w.data)))
		w.data = w.data[step:]
		w.offset += int64(step)
		skipped += step
	}
	return skipped
}

// failure returns the error of a source that did not simply end.
func (w *window) failure() error {
	if errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}
