package jit

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/perfx/perfx/internal/cursor"
)

// The format is in the kernel's tools/perf/Documentation/jitdump-specification.txt.
const (
	dumpMagic      = 0x4a695444
	dumpHeaderSize = 40
	flagCPUClock   = 1 // times come from the processor's own counter

	recordHeaderSize = 16
	recordLoad       = 0
	recordMove       = 1
	recordLines      = 2

	loadFieldsSize = 40
	maxLinesRecord = 16 << 20

	// V8 signs the header's spare word, and adds the size of an ELF header to the address of every line.
	signedByV8 = 0xdeadbeef
)

var errNotDump = errors.New("it has no jitdump header")

type dumpReader struct {
	order    binary.ByteOrder
	code     *Code
	lineBias uint64
	pending  map[uint64]cursor.Cursor // records of lines, by the address of a load that is still to come
	numbered map[uint64]int           // the latest load of each code index
	files    map[string]string
	bodyAt   int64 // of the record that is being read
}

// ReadDump reads a jitdump file. One that is cut short, as that of a running process is, gives its whole records.
func ReadDump(r io.Reader) (*Code, error) {
	input := bufio.NewReaderSize(io.LimitReader(r, MaxFileSize), 64<<10)
	var (
		buffer []byte
		offset int64
	)
	order := binary.ByteOrder(binary.LittleEndian)
	// take reads size bytes, of which it keeps at most limit.
	take := func(size, limit uint32) (cursor.Cursor, error) {
		kept := int(min(size, limit))
		offset += int64(size)
		buffer = slices.Grow(buffer[:0], kept)[:kept]
		_, err := io.ReadFull(input, buffer)
		if err == nil {
			_, err = input.Discard(int(size) - kept)
		}
		return cursor.New(buffer, order), err
	}
	if magic, _ := input.Peek(4); string(magic) == "JiTD" {
		order = binary.BigEndian
	}
	header, err := take(dumpHeaderSize, dumpHeaderSize)
	magic, _, size, machine, spare := header.U32(), header.U32(), header.U32(), header.U32(), header.U32()
	header.Skip(12) // pid, time
	if err != nil || magic != dumpMagic || size < dumpHeaderSize {
		return nil, errNotDump
	}
	d := &dumpReader{
		order:   order,
		code:    &Code{Timed: header.U64()&flagCPUClock == 0},
		pending: map[uint64]cursor.Cursor{}, numbered: map[uint64]int{}, files: map[string]string{},
	}
	if spare == signedByV8 {
		d.lineBias = elfHeaderSize(machine)
	}
	for _, err = take(size-dumpHeaderSize, 0); err == nil; {
		if header, err = take(recordHeaderSize, recordHeaderSize); err != nil {
			break
		}
		kind, size, time := header.U32(), header.U32(), header.U64()
		if size < recordHeaderSize {
			d.code.Skipped++
			break
		}
		limit := uint32(loadFieldsSize + maxNameLength)
		if kind == recordLines {
			limit = maxLinesRecord
		}
		var body cursor.Cursor
		d.bodyAt = offset
		if body, err = take(size-recordHeaderSize, limit); err == nil {
			err = d.read(kind, time, &body, uint64(size-recordHeaderSize))
		}
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	return d.code.indexed()
}

func elfHeaderSize(machine uint32) uint64 {
	if m := elf.Machine(machine); m == elf.EM_386 || m == elf.EM_ARM {
		return 52
	}
	return 64
}

func (d *dumpReader) read(kind uint32, time uint64, c *cursor.Cursor, size uint64) error {
	var (
		load   Load
		number uint64
	)
	switch kind {
	case recordLines:
		start := c.U64()
		d.pending[start] = cursor.New(bytes.Clone(c.Bytes(uint64(c.Len()))), d.order)
		return nil
	case recordLoad:
		c.Skip(16) // pid, tid, vma
		load.Start, load.Size, number = c.U64(), c.U64(), c.U64()
		load.Name = string(c.CString())
		if load.Size <= size-c.Offset() {
			load.CodeAt = d.bodyAt + int64(c.Offset())
		}
		load.lines = d.linesOf(&load, d.pending[load.Start])
		delete(d.pending, load.Start)
	case recordMove:
		c.Skip(24) // pid, tid, vma, old address
		load.Start, load.Size, number = c.U64(), c.U64(), c.U64()
		if i, ok := d.numbered[number]; ok {
			load.Name, load.lines = d.code.Loads[i].Name, d.code.Loads[i].lines
		}
	default:
		return nil
	}
	if c.Failed() || load.Name == "" {
		d.code.Skipped++
		return nil
	}
	load.Time = time
	before := len(d.code.Loads)
	err := d.code.add(load)
	if len(d.code.Loads) > before {
		d.numbered[number] = before
	}
	return err
}
