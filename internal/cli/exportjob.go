package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/pgzip"
	"golang.org/x/term"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/export"
	"github.com/perfx/perfx/internal/parallel"
	"github.com/perfx/perfx/internal/perfdata"
)

// exportJob is an export whose recordings are open.
type exportJob struct {
	*exportFlags
	*recordings
	options export.Options
	wanted  []string // the whole names of the events of -e
}

func (f *exportFlags) newJob(in *recordings, lines bool) (*exportJob, error) {
	job := &exportJob{exportFlags: f, recordings: in, options: export.Options{Filter: f.reading.filter, Inlines: f.reading.inline, Lines: lines}}
	for _, typed := range f.events {
		called, err := eventsCalled(typed, in.Header.Events)
		if err != nil {
			return nil, err
		}
		job.wanted = append(job.wanted, called...)
	}
	return job, nil
}

func (j *exportJob) write(format *exportFormat, out io.Writer) error {
	if file, ok := out.(*os.File); ok && format.file != "" && term.IsTerminal(int(file.Fd())) {
		return usagef("%s is not for a terminal; name a file, as in -o %s", format.name, format.file)
	}
	if format.gzip == gzipNever || format.gzip == gzipByName && !strings.HasSuffix(j.output, ".gz") {
		return format.write(j, out)
	}
	const blockSize = 256 << 10                             // it fits a core's cache
	packed, _ := pgzip.NewWriterLevel(out, pgzip.BestSpeed) // the level is valid, and so are these sizes
	_ = packed.SetConcurrency(blockSize, 2*parallel.Workers())
	packed.ModTime = time.Unix(0, 0) // none
	if err := format.write(j, packed); err != nil {
		_ = packed.Flush() // that ends its writes, with no trailer to call the output whole
		return err
	}
	return packed.Close()
}

func (j *exportJob) remark(format string, args ...any) {
	j.remarks = append(j.remarks, fmt.Sprintf(format, args...))
}

func (j *exportJob) wants(event *perfdata.Event) bool {
	return len(j.events) == 0 || slices.Contains(j.wanted, event.Name)
}

func (j *exportJob) sums(foldThreads bool) (*export.Sums, error) {
	p, err := j.profile(true, analyze.Grain{FoldThreads: foldThreads && !j.options.Filter.PicksIDs(), Detail: j.options.Detail()})
	if err != nil {
		return nil, err
	}
	sums := &export.Sums{Profile: p, Options: &j.options, Header: j.Header}
	for _, event := range j.Header.Events {
		if j.wants(event) && p.HasEvent(event.Index) {
			sums.Events = append(sums.Events, event)
		}
	}
	if len(sums.Events) == 0 { // a profile with no samples must still say what they would be of
		sums.Events = append(sums.Events, j.Header.Events[slices.IndexFunc(j.Header.Events, j.wants)])
	}
	return sums, nil
}

// writeAndRemark looks for missing names while the sums are written.
func (j *exportJob) writeAndRemark(sums *export.Sums, write func() error) error {
	return parallel.Both(write, func() error {
		if gap := nameGap(sums.Profile); gap != "" {
			j.remark("%s", gap)
		}
		return nil
	})
}

func (j *exportJob) folded(out io.Writer) error {
	if len(j.events) > 1 {
		return usagef("a folded line has one weight, so give one -e")
	}
	sums, err := j.sums(true)
	if err != nil {
		return err
	}
	if events := sums.Events; len(events) > 1 {
		j.remark("these are the samples of %s; for another of the %d events, add -e, as in -e %s", events[0].Name, len(events), events[1].Name)
		sums.Events = events[:1]
	}
	return j.writeAndRemark(sums, func() error { return sums.WriteFolded(out, j.counts) })
}

func (j *exportJob) pprof(out io.Writer) error {
	sums, err := j.sums(false)
	if err != nil {
		return err
	}
	return j.writeAndRemark(sums, func() error { return sums.WritePprof(out) })
}

// stream passes every sample of every recording to a sink.
func (j *exportJob) stream(sink export.Sink) error {
	err := j.each(true, func(session *analyze.Session, events []int32) error {
		for i, event := range events {
			if !j.wants(j.Header.Events[event]) {
				events[i] = -1
			}
		}
		return export.Stream(session, events, &j.options, sink)
	})
	if err != nil {
		return err
	}
	return sink.Close()
}
