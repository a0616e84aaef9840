// Package tracefmt reads the formats of tracepoints that a recording stores, and compiles each one's "print fmt"
// into a Text, which spells a sample's raw data without allocating.
package tracefmt

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/cursor"
)

// Limits on what is taken from a recording. docs/limits.md lists them.
const (
	maxFormats    = 1<<16 - 1 // the kernel's ids have 16 bits
	maxFormatSize = 256 << 10
	maxTotalSize  = 32 << 20 // of all formats; a whole kernel's take about 3 MB
	maxFields     = 256      // and conversions, of one format
	maxStrings    = 1 << 18
	maxDepth      = 256      // of an expression's brackets and operators
	maxWidth      = 1024     // of one conversion
	maxText       = 32 << 10 // of one sample
)

// Magic starts the tracing data. The rest is the start of a trace.dat file, as in trace-cmd.dat.v6(5).
const Magic = "\x17\x08Dtracing"

// Section is a recording's tracing data.
type Section struct {
	order    abi.Order
	longSize int
	formats  map[uint64]*Format
	strings  map[uint64][]byte // the kernel's constant strings, by address
}

// Parse reads tracing data. With an error, it still returns the formats that came before the damage.
func Parse(data []byte) (*Section, error) {
	s := &Section{formats: map[uint64]*Format{}, strings: map[uint64][]byte{}}
	_, rest, _ := bytes.Cut(data, []byte{0}) // after the version
	if !bytes.HasPrefix(data, []byte(Magic)) || len(rest) < 2 || rest[1] != 4 && rest[1] != 8 {
		return s, errors.New("they do not start as tracing data does")
	}
	s.order, s.longSize = rest[0] != 0, int(rest[1])
	c := cursor.New(rest[2:], s.order.Binary())
	c.Skip(4)     // the size of a page
	for range 2 { // the layouts of ftrace's own ring buffer
		c.CString()
		c.Skip(c.U64())
	}
	count, start := 0, c.Offset()
	readSystem := func(system string) error {
		for left := c.U32(); left > 0; left-- {
			text := c.Bytes(c.U64())
			switch count++; {
			case c.Failed():
				return nil
			case count > maxFormats || c.Offset()-start > maxTotalSize:
				return fmt.Errorf("they exceed the limit of %d formats in %d MB", maxFormats, maxTotalSize>>20)
			case len(text) > maxFormatSize:
				return fmt.Errorf("one exceeds the limit of %d KB", maxFormatSize>>10)
			}
			if format := s.parseFormat(system, string(text)); format != nil {
				s.formats[format.ID] = format
			}
		}
		return nil
	}
	err := readSystem("ftrace")
	for left := c.U32(); left > 0 && err == nil && !c.Failed(); left-- {
		err = readSystem(string(c.CString()))
	}
	if err != nil {
		return s, err
	}
	c.Skip(uint64(c.U32())) // kallsyms, which perf leaves empty
	if s.parseStrings(c.Bytes(uint64(c.U32()))); c.Failed() {
		return s, errors.New("they are cut short")
	}
	return s, nil
}

// parseStrings reads tracefs's printk_formats, whose lines are 0xADDRESS : "TEXT".
func (s *Section) parseStrings(text []byte) {
	for line := range bytes.Lines(text) {
		number, quoted, _ := strings.Cut(strings.TrimSpace(string(line)), " : ")
		if address, err := strconv.ParseUint(number, 0, 64); err == nil && len(s.strings) < maxStrings && len(quoted) <= maxText {
			s.strings[address] = []byte(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(quoted, `"`), `"`), `\n`))
		}
	}
}

// Format returns the format of the tracepoint whose attr has an id as its config, or nil.
// It compiles the format on first use, so it is not safe for concurrent use; the result is.
func (s *Section) Format(id uint64) *Format {
	f := s.formats[id]
	if f != nil && f.text == nil {
		f.compile()
	}
	return f
}
