package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/perfdata"
)

// Rotation says when to finish a file and begin the next. The zero value never does.
type Rotation struct {
	Every    time.Duration
	Size     int64 // bytes, beyond those that every file starts with
	OnSignal bool  // SIGUSR2
	OnEvent  bool  // a sample of one that Triggers
	Stamped  bool  // the file is named by its time even if it is the only one
	MaxFiles int   // finished ones to keep, or 0 for all

	// Finished is told of each file in turn, the last one too, once it is whole. The recording goes on meanwhile.
	Finished func(RotatedFile)
}

// IsOn reports whether files are named by their times.
func (r *Rotation) IsOn() bool {
	return r.Every > 0 || r.Size > 0 || r.OnSignal || r.OnEvent || r.Stamped
}

// RotatedFile is one file of a recording that rotates.
type RotatedFile struct {
	Path    string
	Samples uint64
	Size    int64
	Problem error // why it has no names of its own, or why an older file could not be deleted
}

// maxFinishing bounds the files that are held open while they wait for their names. Past it the recording waits too.
const maxFinishing = 256

// rotation is the state of a pipeline that rotates. The goroutine that writes owns it.
type rotation struct {
	*Rotation
	options          *Options
	ledger           *ledger
	signals          chan os.Signal
	allowed          atomic.Bool // the first file has its real name
	due              time.Time
	opening          int64 // the size of the current file before its first sample
	stamped          time.Time
	ended, triggered bool

	kept      []*closedFile
	finishing chan *closedFile
	finisher  sync.WaitGroup

	files   int
	samples uint64 // of the closed files
	size    int64
}

// closedFile has all its samples.
type closedFile struct {
	RotatedFile
	out    output
	writer *perfdata.Writer
	info   fs.FileInfo                 // nil if somebody has moved it
	final  atomic.Pointer[fs.FileInfo] // once it is no longer open, and its inode can go to another file
}

// newRotation returns nil for a recording that is one file.
func (p *pipeline) newRotation() (*rotation, error) {
	options := &p.options.Rotation
	switch {
	case !options.IsOn():
		return nil, nil
	case p.out.isPipe:
		return nil, errors.New("--switch-output and --timestamp-filename name files by their times, so -o must name a file and not a pipe or a device")
	}
	r := &rotation{Rotation: options, options: p.options, ledger: newLedger(p.stream), signals: make(chan os.Signal, 1), finishing: make(chan *closedFile, maxFinishing)}
	if r.OnSignal {
		signal.Notify(r.signals, syscall.SIGUSR2) // for good: a late one must not end us
	}
	return r, nil
}

// allow starts the clock, once the recording has started.
func (r *rotation) allow() {
	if r == nil {
		return
	}
	r.due = time.Now().Add(r.Every)
	r.finisher.Go(func() {
		for f := range r.finishing {
			// The files that follow may need all that is left of MaxSize.
			if err := r.options.embedNames(&f.out, f.writer, r.options.MaxSize); err != nil {
				f.Problem = errors.Join(f.Problem, fmt.Errorf("it has no function names of its own: %w", err))
			}
			if info, err := f.out.file.Stat(); err == nil {
				f.final.Store(&info)
			}
			f.Size, f.Problem, f.writer = f.writer.Size(), errors.Join(f.Problem, f.out.explain(f.out.close())), nil
			r.Finished(f.RotatedFile)
		}
	})
	r.allowed.Store(true)
}

// earlierSize is that of all the files before the current one.
func (r *rotation) earlierSize() int64 {
	if r == nil {
		return 0
	}
	return r.size
}

// watch looks for a sample that ends the file.
func (r *rotation) watch(batch *capture.Batch, stream *capture.Stream) {
	if r == nil || !r.OnEvent {
		return
	}
	for header, record := range capture.Records(batch.Samples) {
		if header.Type == abi.RecordSample && !r.triggered {
			layout := stream.SampleLayout(record)
			r.triggered = slices.ContainsFunc(stream.Events, func(e capture.Sampled) bool { return e.Triggers && e.Layout == layout })
		}
	}
}

func (r *rotation) isDue(written *perfdata.Writer) bool {
	if r == nil || !r.allowed.Load() || r.ended {
		return false
	}
	if r.triggered {
		r.triggered = false
		return true
	}
	if late := time.Since(r.due); r.Every > 0 && late >= 0 {
		r.due = r.due.Add(late.Truncate(r.Every) + r.Every)
		return true
	}
	select {
	case <-r.signals:
		return true
	default:
		return r.Size > 0 && written.Samples() > 0 && written.Size()-r.opening >= r.Size
	}
}

// rotate finishes the file and begins the next. If it cannot begin one, the recording ends in the file that it has.
func (p *pipeline) rotate() {
	r, next := p.rotation, &output{path: p.out.path}
	header := perfdata.Header{Order: p.header.Order, Features: p.header.Features}
	header.Notes, header.Clock = slices.Clip(header.Notes), readClocks(p.options.Sampling.ClockID, p.stream) // the time of day may have been set
	for _, e := range p.header.Events {
		header.Events = append(header.Events, new(*e))
	}
	err := next.createBeside()
	if err != nil {
		p.endRotation(fmt.Errorf("cannot create the next %s: %w", next.path, cause(err)))
		return
	}
	writer, err := next.newWriter(&header)
	if err == nil {
		err = r.stamp(p.out)
	}
	if err != nil {
		_ = next.close()
		p.endRotation(p.out.explain(err))
		return
	}
	if p.closeFile(); p.writeErr != nil {
		_ = next.close()
		p.endRotation(nil)
		return
	}
	r.retire(p)
	*p.out, p.header, p.writer = *next, &header, writer
	if err := p.out.commit(); err != nil {
		p.endRotation(err)
	}
	p.store(r.ledger.opening())
	p.flush()
	r.opening = p.writer.Size()
}

func (p *pipeline) endRotation(err error) {
	p.rotationErr = err
	p.rotation.ended = true
	p.stream.Stop()
}

// stamp renames a file as perf does, by the local time to a hundredth of a second. It replaces no other file.
func (r *rotation) stamp(o *output) error {
	const tick = 10 * time.Millisecond
	if o.stamped != "" {
		return nil
	}
	for at := time.Now().Truncate(tick); ; at = at.Add(tick) {
		name := fmt.Sprintf("%s.%s%02d", o.path, at.Format("20060102150405"), at.Nanosecond()/int(tick))
		if _, err := os.Lstat(name); err == nil || at.Equal(r.stamped) {
			continue
		}
		if !isAt(o.file, o.path) {
			o.stamped, _ = os.Readlink(fmt.Sprintf("/proc/self/fd/%d", o.file.Fd()))
			o.moved = true
			return nil
		}
		if err := os.Rename(o.path, name); err != nil {
			return err
		}
		r.stamped, o.stamped = at, name
		return nil
	}
}

// retire hands the closed file to the finisher, and deletes the oldest of this run if there are too many.
func (r *rotation) retire(p *pipeline) {
	f := &closedFile{RotatedFile: RotatedFile{Path: p.out.stamped, Samples: p.writer.Samples()}, out: *p.out, writer: p.writer}
	if !p.out.moved {
		f.info, _ = p.out.file.Stat()
	}
	r.files, r.samples, r.size = r.files+1, r.samples+f.Samples, r.size+p.writer.Size()
	if r.MaxFiles > 0 {
		r.kept = append(r.kept, f)
	}
	if len(r.kept) > r.MaxFiles {
		oldest := r.kept[0]
		r.kept[0], r.kept = nil, r.kept[1:]
		if oldest.isStillOurs() {
			f.Problem = os.Remove(oldest.Path)
		}
	}
	r.finishing <- f
}

// isStillOurs tells the file from whatever else has come to bear its name.
func (f *closedFile) isStillOurs() bool {
	now, err := os.Lstat(f.Path)
	final := f.final.Load()
	return err == nil && os.SameFile(now, f.info) && (final == nil || (*final).ModTime().Equal(now.ModTime()) && (*final).Size() == now.Size())
}

// finishOutput closes the output of a pipeline that is done, and waits until every file is whole.
func (p *pipeline) finishOutput() error {
	r := p.rotation
	if r == nil {
		p.notNamed = p.options.embedNames(p.out, p.writer, 0)
		return p.out.explain(p.out.close())
	}
	if err := r.stamp(p.out); err != nil {
		p.rotationErr, p.out.stamped = p.out.explain(err), p.out.path
	}
	r.retire(p)
	close(r.finishing)
	r.finisher.Wait()
	return nil
}
