package recorder

import (
	"errors"
	"io"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/object"
)

// Live is a recording that is read in this process as it is made, in the pipe format, and is never stored.
// A slow reader does not hold up the rings, until maxBacklog.
type Live struct {
	*io.PipeReader
	UserOnly bool // the kernel refused us its own code

	stream *capture.Stream
	files  *mappedFiles
	done   chan struct{}
}

// Watch starts to sample a running target. Of the options, it takes those that say what to sample.
// The recording ends with the target, or after Stop; any error that ends it comes from Read.
func Watch(options Options) (*Live, error) {
	scope, err := options.Target.Resolve(0)
	if err != nil {
		return nil, err
	}
	options.Sampling.Unhurried = true
	stream, err := capture.OpenStream(options.Events, scope, options.Sampling)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	l := &Live{PipeReader: reader, UserOnly: stream.UserOnly(), stream: stream, files: new(mappedFiles), done: make(chan struct{})}
	go func() {
		defer close(l.done)
		writer.CloseWithError(l.run(&options, writer))
	}()
	return l, nil
}

func (l *Live) run(options *Options, writer io.Writer) error {
	p, err := newPipeline(options, l.stream, &output{path: "the samples", reader: writer, files: l.files})
	if err == nil {
		p.writer.UseSmallBlocks()
		err = p.start()
	}
	if err != nil {
		return err
	}
	<-p.done
	return errors.Join(p.drainErr, p.writeErr)
}

// File returns the code that a sampled process had mapped with an identity, or nil. It may be deleted, or in a container.
func (l *Live) File(id string) *object.File { return l.files.get(id) }

// Stop ends the recording. Any goroutine may call it, before Close.
func (l *Live) Stop() { l.stream.Stop() }

// Close drops what has not been read, and frees the events.
func (l *Live) Close() error {
	l.Stop()
	err := l.PipeReader.Close()
	<-l.done
	l.stream.Close()
	return err
}
