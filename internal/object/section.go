package object

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	maxInflatedSize = 4 << 30
	// maxInflation is just above the ratio that deflate can reach. Real debug sections stay below 100.
	maxInflation = 1100
	// smallInflated is the size up to which any ratio is accepted.
	smallInflated = 1 << 20
)

// Section is one section of a File.
type Section struct {
	Name       string // ".zdebug_x" is called ".debug_x"
	Type       elf.SectionType
	Flags      elf.SectionFlag
	Addr       uint64
	Offset     uint64
	Size       uint64 // as stored, before inflation
	Link, Info uint32
	Align      uint64

	file    *File
	nameAt  uint32
	gnuZlib bool

	inflation sync.Mutex
	inflated  []byte
	failure   error
}

func (s *Section) setName(name string) {
	s.Name = name
	if rest, ok := strings.CutPrefix(name, ".zdebug_"); ok {
		s.Name, s.gnuZlib = ".debug_"+rest, true
	}
}

// Section returns the first section of that name whose bytes are in the file, or nil.
func (f *File) Section(name string) *Section {
	for _, s := range f.Sections {
		if s.Name == name && s.Type != elf.SHT_NOBITS {
			return s
		}
	}
	return nil
}

// Bytes returns the section's content, which must not be changed. A compressed section is inflated by the first call.
// A nil section has no bytes.
func (s *Section) Bytes() ([]byte, error) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	stored, ok := s.file.Range(s.Offset, s.Size)
	if !ok {
		return nil, fmt.Errorf("section %s ends after the end of the file", s.Name)
	}
	if s.Flags&elf.SHF_COMPRESSED == 0 && !s.gnuZlib {
		return stored, nil
	}
	s.inflation.Lock()
	defer s.inflation.Unlock()
	if s.inflated == nil && s.failure == nil {
		if s.inflated, s.failure = s.inflate(stored); s.failure != nil {
			s.inflated, s.failure = nil, fmt.Errorf("inflating section %s: %w", s.Name, s.failure)
		}
	}
	return s.inflated, s.failure
}

func (s *Section) inflate(stored []byte) ([]byte, error) {
	method, size, stream, err := s.compression(stored)
	if err != nil {
		return nil, err
	}
	if limit := inflationLimit(stream); size > limit {
		return nil, fmt.Errorf("it claims %d bytes; the limit for its stored size is %d", size, limit)
	}
	switch method {
	case elf.COMPRESS_ZLIB:
		reader, err := zlib.NewReader(bytes.NewReader(stream))
		if err != nil {
			return nil, err
		}
		content := make([]byte, size)
		if _, err = io.ReadFull(reader, content); err != nil {
			return nil, err
		}
		// The checksum is compared only by a read that meets the end.
		if _, err = reader.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
			return content, nil
		}
		return nil, cmp.Or(err, errors.New("it is longer than it claims"))
	case elf.COMPRESS_ZSTD:
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return decoder.DecodeAll(stream, make([]byte, 0, size))
	}
	return nil, fmt.Errorf("unknown compression %d", method)
}

func inflationLimit(stream []byte) uint64 {
	return min(maxInflatedSize, max(smallInflated, uint64(len(stream))*maxInflation))
}

// compression splits a compressed section into the fields of its header and its stream.
func (s *Section) compression(stored []byte) (method elf.CompressionType, size uint64, stream []byte, err error) {
	const gnuHeader = 12 // "ZLIB" and a big-endian size
	switch {
	case s.Flags&elf.SHF_COMPRESSED != 0 && len(stored) >= 3*s.file.AddressSize():
		header := fields{s.file, stored}
		method = elf.CompressionType(header.word())
		if s.file.Class == elf.ELFCLASS64 {
			header.word()
		}
		size = header.address()
		header.address()
		return method, size, header.rest, nil
	case len(stored) >= gnuHeader && string(stored[:4]) == "ZLIB":
		return elf.COMPRESS_ZLIB, binary.BigEndian.Uint64(stored[4:]), stored[gnuHeader:], nil
	}
	return 0, 0, nil, errors.New("its compression header is damaged")
}
