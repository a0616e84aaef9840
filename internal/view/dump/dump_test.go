package dump

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/header"
)

func record(kind abi.RecordType, misc abi.Misc, body []byte) []byte {
	return append(abi.Header{Type: kind, Misc: misc, Size: uint16(abi.HeaderSize + len(body))}.Append(nil, abi.Native), body...)
}

// These records are too rare to be compared with perf's text on a live recording.
func TestAppendRecord(t *testing.T) {
	layout := abi.NewLayout(abi.Native, abi.Attr{})
	for want, given := range map[string][]byte{
		"LOST lost 461":                                          layout.AppendLost(nil, abi.RecordLost, abi.Lost{ID: 1, Count: 461}, abi.Origin{}),
		`COMM: \x1b[2J:1/2`:                                      layout.AppendComm(nil, abi.Comm{Pid: 1, Tid: 2, Name: "\x1b[2J"}, abi.Origin{}),
		"BPF_EVENT type 1, flags 0, id 5":                        record(abi.RecordBPFEvent, 0, []byte{1, 0, 0, 0, 5, 0, 0, 0}),
		"KSYMBOL addr ff len 72 type 1 flags 0x0 name f":         layout.AppendKsymbol(nil, abi.Ksymbol{Addr: 255, Len: 72, Type: 1, Name: "f"}, abi.Origin{}),
		"SWITCH_CPU_WIDE OUT preempt  next pid/tid:     7/8    ": record(abi.RecordSwitchCPUWide, abi.MiscSwitchOut|abi.MiscSwitchPreempt, []byte{7, 0, 0, 0, 8, 0, 0, 0}),
	} {
		if got := string(AppendRecord(nil, layout, given)); got != "PERF_RECORD_"+want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// FuzzViews puts one record in a pipe, where it may also be an attr or a feature of the header.
func FuzzViews(f *testing.F) {
	text := bytes.Repeat([]byte("\x01\x00\x00\x00\x00\x00\x00\x00\x1b[2J\x00\x00\x00\x00"), 12)
	for kind := range uint8(abi.RecordSchedstatDomain + 1) {
		f.Add(kind, uint64(0), text)
	}
	for feature := range byte(perfdata.FeatureEnd) {
		f.Add(uint8(abi.RecordHeaderFeature), uint64(0), append([]byte{feature, 0, 0, 0, 0, 0, 0, 0}, text...))
	}
	f.Add(uint8(abi.RecordSample), uint64(1<<25-1), make([]byte, 256))
	f.Fuzz(func(t *testing.T, kind uint8, fields uint64, body []byte) {
		attr := abi.Attr{Size: abi.AttrSize, SampleType: abi.SampleType(fields), ReadFormat: abi.ReadFormat(fields >> 32), SampleRegsUser: fields}
		pipe := append([]byte("PERFILE2\x10\x00\x00\x00\x00\x00\x00\x00"), record(abi.RecordHeaderAttr, 0, attr.Append(nil, abi.Native))...)
		r, err := perfdata.NewReader(bytes.NewReader(append(pipe, record(abi.RecordType(kind), 0, body)...)))
		if err != nil {
			t.Skip(err)
		}
		defer r.Close()
		var out strings.Builder
		h := r.Header()
		if err := errors.Join(header.Write(&out, h, true), header.WriteEvents(&out, h, header.EventOptions{Attr: true}), header.WriteGroups(&out, h), Write(&out, r)); err != nil {
			t.Skip(err)
		}
		if strings.ContainsFunc(out.String(), func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
			t.Errorf("a control character was printed: %q", out.String())
		}
	})
}
