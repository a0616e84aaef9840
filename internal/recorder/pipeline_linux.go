package recorder

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/perfdata"
)

const (
	// maxBacklog bounds the bytes between the rings and the output. Past it the rings fill, and the kernel counts the loss.
	maxBacklog = 128 << 20
	maxQueued  = 4096 // batches
	// trickle is the size of a batch below which the rings are in no danger, unless they take stack dumps.
	trickle = 4 << 10

	// A batch comes every 100 ms at the latest, so nothing waits more than 150 ms for the disk.
	flushInterval = 50 * time.Millisecond
	// Compression starts afresh at each flush, so it gets longer ones: nothing waits more than 200 ms.
	compressedFlushInterval = 100 * time.Millisecond
)

// pipeline is three goroutines, so that neither a slow binary nor a slow disk keeps the rings waiting:
// drain copies batches out of the rings, identify learns what code they map, and write stores them.
type pipeline struct {
	options  *Options
	stream   *capture.Stream
	out      *output
	header   *perfdata.Header
	writer   *perfdata.Writer
	keeper   *keeper
	stacks   *unwinding // nil without --call-graph auto
	waits    *waits     // nil without --off-cpu
	recent   *recent    // nil without --overwrite
	rotation *rotation  // nil without --switch-output

	drained, identified chan *capture.Batch
	spare               spareBatches
	backlog             atomic.Int64  // bytes of samples that wait to be written
	progress            chan struct{} // the backlog has shrunk
	done                chan struct{}

	started, flushed                time.Time
	reserved                        int64 // bytes of MaxSize, for the end of the file
	full                            bool
	closed                          *perfdata.Writer // the last one that was
	notNamed                        error
	drainErr, writeErr, rotationErr error
}

func newPipeline(options *Options, stream *capture.Stream, out *output) (*pipeline, error) {
	p := &pipeline{
		options: options, stream: stream, out: out,
		drained: make(chan *capture.Batch, maxQueued), identified: make(chan *capture.Batch, maxQueued),
		progress: make(chan struct{}, 1), done: make(chan struct{}),
	}
	err := checkRealTime(options.RealTime)
	if err != nil {
		return nil, err
	}
	if p.header, err = newHeader(options, stream); err != nil {
		return nil, err
	}
	if p.rotation, err = p.newRotation(); err != nil {
		return nil, err
	}
	p.waits, p.recent = newWaits(stream, p.header), newRecent(options, stream)
	p.keeper = newKeeper(options.Cache, stream, p.header)
	if p.keeper.mapped = out.files; options.NoBPF {
		p.keeper.bpf.earlier = func() []perfdata.BPFFunction { return nil }
	}
	if p.stacks = newUnwinding(options, out.files, stream, p.header); p.stacks != nil {
		p.keeper.mapped = p.stacks.files
		if level := &p.header.Compression.Level; *level > 0 {
			*level = max(*level, chainCompression)
		}
	}
	if p.writer, err = out.newWriter(p.header); err != nil {
		return nil, out.explain(err)
	}
	// The end of a file repeats the features at its start, and adds a few of its own.
	if p.reserved = p.writer.Size() + 1024; options.MaxSize > 0 && options.MaxSize < 3*p.reserved {
		return nil, fmt.Errorf("--max-size leaves no room for samples; give at least %dK", 3*p.reserved>>10+1)
	}
	return p, nil
}

// start starts the stream. Done is closed when it has ended and the recording is finished.
func (p *pipeline) start() error {
	kernel := make(chan []byte, 1)
	go func() { kernel <- p.keeper.appendGuestMaps(p.keeper.describeKernel(), p.options.GuestMappings) }()
	earlier, err := p.stream.Start()
	if err != nil {
		return err
	}
	p.drained <- &capture.Batch{Sideband: earlier}
	p.started = time.Now()
	go p.drain()
	go p.identify()
	go func() {
		defer close(p.done)
		p.storeSideband(p.waits.appendLeaves(<-kernel), 0)
		p.write()
	}()
	return nil
}

func (p *pipeline) drain() {
	defer close(p.drained)
	hurried := p.out.reader == nil || p.stacks != nil && !p.stream.Unhurried
	if hurried {
		stayResponsive()
	}
	if p.options.RealTime > 0 {
		runtime.LockOSThread()              // the thread ends with the goroutine
		_ = setRealTime(p.options.RealTime) // it has been checked
	}
	for more, drained := true, 0; more; {
		if hurried && (p.stacks != nil || drained >= trickle) {
			hurried = false
			defer addProcessors()()
		}
		for p.backlog.Load() > maxBacklog {
			<-p.progress
		}
		p.stream.Wait(p.patience())
		batch := p.spare.get() // by now the last one is most often free again
		if batch.MaxDump = capture.MaxStackDump; p.backlog.Load() > behindBacklog {
			batch.MaxDump = behindDump
		}
		more, p.drainErr = p.stream.Read(batch)
		drained = len(batch.Samples)
		p.backlog.Add(int64(drained))
		p.drained <- batch
	}
}

// patience is zero unless the recording is live. Each wake-up, and each flush, then costs more than a few hundred
// samples do. The first rows are wanted at once, though.
func (p *pipeline) patience() time.Duration {
	return min(p.options.Latency, flushInterval+time.Since(p.started)/4)
}

func (p *pipeline) identify() {
	defer close(p.identified)
	for batch := range p.drained {
		if p.stream.SamplesKernel() && !p.options.NoBPF {
			p.keeper.bpf.observe(batch, p.stream)
		}
		p.keeper.identify(batch)
		p.identified <- batch
	}
}

func (p *pipeline) write() {
	for batch := range p.identified {
		size := len(batch.Samples)
		p.rotation.watch(batch, p.stream)
		p.storeSideband(batch.Sideband, batch.Time)
		samples := batch.Samples
		if p.stacks != nil {
			samples = p.stacks.rewrite(batch)
		}
		if p.waits != nil {
			samples = p.waits.rewrite(batch, samples)
		}
		if p.recent != nil {
			p.recent.add(samples)
		} else {
			p.store(samples)
		}
		if !batch.Last && !p.full && p.rotation.isDue(p.writer) {
			p.rotate()
		} else if p.flushIsDue() {
			p.flush()
		} else if p.options.Sampling.Unbuffered {
			_ = p.writer.Flush() // the error comes again
		}
		p.backlog.Add(-int64(size))
		select {
		case p.progress <- struct{}{}:
		default:
		}
		p.spare.put(batch)
	}
	p.closeFile()
	p.keeper.finish()
}

// closeFile ends the current file, unless that has been done.
func (p *pipeline) closeFile() {
	if p.closed == p.writer {
		return
	}
	for _, samples := range p.recent.take() {
		p.store(samples)
	}
	p.store(p.waits.cut())
	if table, size := p.keeper.buildIDs(); !p.options.Nameless && p.fits(size) {
		p.header.BuildIDs = table // every mapping has its own as well
		if programs, btfs, more := p.keeper.bpf.sampledPrograms(); p.fits(size + more) {
			p.header.BPFPrograms, p.header.BTFs = programs, btfs
		}
	}
	p.flush()
	p.closed, p.writeErr = p.writer, p.writer.Close()
}

func (p *pipeline) storeSideband(records []byte, now uint64) {
	if p.store(records); p.rotation != nil {
		p.rotation.ledger.add(records, now)
	}
}

// store writes whole records, for as long as they fit.
func (p *pipeline) store(records []byte) {
	for _, record := range capture.Records(records) {
		if p.full = p.full || !p.fits(len(record)); p.full {
			p.stream.Stop()
			return
		}
		_, _ = p.writer.Write(record) // the error comes again from Flush
	}
}

func (p *pipeline) fits(size int) bool {
	fits := func() bool {
		return p.options.MaxSize == 0 || p.rotation.earlierSize()+p.writer.Size()+int64(size)+p.reserved <= p.options.MaxSize
	}
	// What still waits to be compressed counts at its full size.
	return fits() || p.writer.Flush() == nil && fits()
}

func (p *pipeline) flushIsDue() bool {
	if p.header.Compression.Level > 0 {
		return time.Since(p.flushed) >= compressedFlushInterval
	}
	return time.Since(p.flushed) >= max(flushInterval, p.patience()/2)
}

// flush also ends a round. Rounds are no shorter than this because readers take a record that is two rounds late
// for one out of order, and the kernel may be interrupted between taking a record's time and writing it.
func (p *pipeline) flush() {
	p.flushed = time.Now()
	// Samples that are held back would be many rounds late.
	if p.recent == nil && p.writer.EndRound() != nil || p.writer.Flush() != nil {
		p.stream.Stop()
	}
}

// report fills in what a finished pipeline knows, and returns the error that ended it.
func (p *pipeline) report(result *Result) error {
	result.Totals, result.RingSize, result.NewCPUs = p.stream.Totals, p.stream.RingSize, p.stream.Scope.NewCPUs()
	result.Samples, result.Size = p.writer.Samples(), p.writer.Size()
	if r := p.rotation; r != nil {
		result.Samples, result.Size, result.Files = r.samples, r.size, r.files
	}
	result.ReachedMaxSize, result.NotKept = p.full && p.writeErr == nil, p.keeper.firstFailure
	result.KernelHidden, result.NotNamed = p.keeper.kernelHidden, p.notNamed
	if p.stacks != nil {
		result.Stacks = p.stacks.tally
	}
	if p.waits != nil {
		result.Waits = &p.waits.totals
	}
	return errors.Join(p.drainErr, p.rotationErr, p.out.explain(p.writeErr))
}
