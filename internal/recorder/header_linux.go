package recorder

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/perfdata"
)

func readClocks(clock int32, stream *capture.Stream) perfdata.ClockData {
	return perfdata.ClockData{ID: uint32(clock), WallTime: uint64(time.Now().UnixNano()), Clock: stream.Now()}
}

func newHeader(options *Options, stream *capture.Stream) (*perfdata.Header, error) {
	h := &perfdata.Header{Order: abi.Native}
	var leader *perfdata.Event
	for _, sampled := range stream.Events {
		e := &perfdata.Event{Name: sampled.Name, Attr: options.storedAttr(sampled.Attr), IDs: sampled.IDs}
		if !sampled.Member {
			leader, e.GroupName = e, sampled.GroupName
		}
		leader.GroupSize++
		h.Events = append(h.Events, e)
	}
	h.DescribeMachine()
	h.PerfVersion, h.CommandLine, h.Compression.Level = options.Version, os.Args, uint32(options.Compression)

	// The kernel has accepted this clock for the events.
	var resolution unix.Timespec
	clock := options.Sampling.ClockID
	_ = unix.ClockGetres(clock, &resolution)
	h.Clock = readClocks(clock, stream)
	h.ClockResolution = uint64(resolution.Nano())
	var err error
	h.TracingData, err = tracingData(stream.Events)
	return h, err
}
