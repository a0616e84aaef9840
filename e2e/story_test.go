package e2e

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

// story writes a recording record by record, for histories that no program can be made to have on demand.
type story struct {
	*testenv.Sandbox
	t      *testing.T
	pipe   bytes.Buffer
	writer *perfdata.Writer
	layout *abi.Layout
}

func newStory(t *testing.T, flags abi.AttrFlags) *story {
	return storyOf(t, &perfdata.Event{Name: "cpu-clock", IDs: []uint64{1}, Attr: abi.Attr{
		Type: abi.TypeSoftware, SamplePeriod: 1, Flags: flags,
		SampleType: abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SampleCallchain,
	}})
}

// storyOf writes its records in the layout of the first of some events.
func storyOf(t *testing.T, events ...*perfdata.Event) *story {
	t.Parallel()
	s := &story{Sandbox: testenv.New(t), t: t}
	var err error
	if s.writer, err = perfdata.NewPipeWriter(&s.pipe, &perfdata.Header{Events: events}); err != nil {
		t.Fatal(err)
	}
	s.layout = events[0].Layout
	return s
}

func (s *story) add(record []byte) { _, _ = s.writer.Write(record) } // Close reports any error

func (s *story) endRound() { _ = s.writer.EndRound() }

func during(second uint64, pid int32) abi.Origin {
	return abi.Origin{Pid: pid, Tid: pid, Time: second * 1e9}
}

func (s *story) exec(at abi.Origin, name string) {
	s.add(s.layout.AppendComm(nil, abi.Comm{Misc: abi.MiscCommExec, Pid: at.Pid, Tid: at.Tid, Name: name}, at))
}

func (s *story) fork(at abi.Origin, child int32) {
	s.add(s.layout.AppendTask(nil, abi.RecordFork, abi.Task{Pid: child, Tid: child, ParentPid: at.Pid, ParentTid: at.Tid}, at))
}

func (s *story) mmap(at abi.Origin, start, size uint64, path string) {
	m := abi.Mmap{Misc: abi.Misc(abi.ModeUser), Pid: at.Pid, Tid: at.Tid, Start: start, Len: size, Prot: abi.ProtExec, Path: path}
	s.add(s.layout.AppendMmap(nil, m, at))
}

func (s *story) sample(at abi.Origin, ip uint64, chain ...uint64) {
	sample := abi.Sample{Origin: at, Misc: abi.Misc(abi.ModeUser), IP: ip}
	sample.Callchain = abi.EncodeWords(abi.Native, nil, chain)
	s.add(s.layout.AppendSample(nil, &sample))
}

// save ends the story, as perf.data.
func (s *story) save() {
	s.t.Helper()
	if s.writer != nil {
		if err := s.writer.Close(); err != nil {
			s.t.Fatal(err)
		}
		s.writer = nil
		s.Write("perf.data", s.pipe.Bytes())
	}
}

// expect reads the story with a command, compares the lines of its result, and returns its notices.
func (s *story) expect(command string, want ...string) string {
	s.t.Helper()
	s.save()
	result := s.Run("perfx", strings.Fields(command)...)
	if diff := cmp.Diff(want, squeezedLines(result.Stdout)); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", command, diff)
	}
	return result.Stderr
}

// change adds the record of a thread that gets or leaves a CPU.
func (s *story) change(at abi.Origin, misc abi.Misc) {
	order := binary.NativeEndian
	record := order.AppendUint16(order.AppendUint16(order.AppendUint32(nil, uint32(abi.RecordSwitch)), uint16(misc)), 24)
	s.add(order.AppendUint64(order.AppendUint32(order.AppendUint32(record, uint32(at.Pid)), uint32(at.Tid)), at.Time))
}

// twoClocks has a sample each of two events with one name, of which only the second says its CPU.
func twoClocks(t *testing.T) *story {
	const fields = abi.SampleIdentifier | abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SamplePeriod
	events := []*perfdata.Event{
		{Name: "cpu-clock", IDs: []uint64{1}, Attr: abi.Attr{Type: abi.TypeSoftware, SampleType: fields}},
		{Name: "cpu-clock", IDs: []uint64{2}, Attr: abi.Attr{Type: abi.TypeSoftware, SampleType: fields | abi.SampleCPU}},
	}
	s := storyOf(t, events...)
	for _, event := range events {
		id := event.IDs[0]
		s.add(event.Layout.AppendSample(nil, &abi.Sample{Origin: abi.Origin{Pid: 1, Tid: 1, Time: id, ID: id, CPU: 3}, Misc: abi.Misc(abi.ModeUser), Period: 100 * id}))
	}
	s.save()
	return s
}
