package symbol

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/perfx/perfx/internal/cursor"
	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/timeline"
)

// This file has the layout of the names that a recording embeds. docs/travel.md describes it.

const (
	// NamesNote is the note of a recording that holds its embedded names.
	NamesNote = "names"

	namesMagic   = "PXN"
	namesVersion = '1'

	maxNamesSize = 128 << 20 // inflated
	maxNamesRows = 1 << 21   // objects, pieces and loads together
)

var errNamesDamaged = errors.New("they are damaged, or pass the limit of 128 MB or 2 million entries")

// objectKey picks out an object by what its recording says about it.
type objectKey struct {
	path, id string
	guest    bool
	pid      int32
	start    uint64
	instance uint64 // tells apart objects that have no id
}

func keyOf(o *timeline.Object) objectKey {
	key := objectKey{path: o.Path, id: o.BuildID, guest: o.Guest, pid: o.Pid, start: o.Start}
	if key.id == "" {
		key.instance = cmp.Or(o.Inode, o.Born)
	}
	return key
}

// piece is the answer for a run of offsets, as far as the recording has samples in it.
type piece struct {
	first, last uint64
	bias        uint64 // an address less its offset
	Symbol             // not demangled; the name is empty where none was known
}

// embedded is what a recording keeps of one object.
type embedded struct {
	key     objectKey
	pieces  []piece    // in order, and apart
	returns []piece    // the same for return addresses, where the caller is not the function at that offset
	loads   []jit.Load // generated code that is told apart by time
}

func flag(set bool) uint64 { return uint64(score(set)) }

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(appendNumbers(dst, uint64(len(text))), text...)
}

// encodeNames puts the strings after the numbers, which compresses both better.
func encodeNames(objects []*embedded) ([]byte, error) {
	var numbers, texts []byte
	rows := len(objects)
	for _, o := range objects {
		k := &o.key
		texts = appendText(appendText(texts, k.path), k.id)
		numbers = appendNumbers(numbers, flag(k.guest), uint64(uint32(k.pid)), k.start, k.instance)
		for _, pieces := range [][]piece{o.pieces, o.returns} {
			numbers = appendNumbers(numbers, uint64(len(pieces)))
			var previous piece
			for _, p := range pieces {
				numbers = appendNumbers(numbers, p.first-previous.last, p.last-p.first, p.bias-previous.bias)
				if texts, previous = appendText(texts, p.Name), p; p.Name != "" {
					numbers = appendNumbers(numbers, p.first-p.Start, p.End-p.Start, flag(p.Sizeless))
				}
			}
		}
		numbers = appendNumbers(numbers, uint64(len(o.loads)))
		for _, load := range o.loads {
			numbers, texts = appendNumbers(numbers, load.Start, load.Size, load.Time), appendText(texts, load.Name)
		}
		rows += len(o.pieces) + len(o.returns) + len(o.loads)
	}
	body := slices.Concat(appendNumbers(nil, uint64(len(numbers))), numbers, texts)
	if len(body) > maxNamesSize || rows > maxNamesRows {
		return nil, errors.New("they pass the limit of 128 MB or 2 million entries")
	}
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(zstd.MinWindowSize<<6), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	return compressor.EncodeAll(body, append([]byte(namesMagic), namesVersion)), nil
}

// namesDecoder reads the numbers and the strings side by side.
type namesDecoder struct {
	numbers, texts cursor.Cursor
	rows           uint64
}

func decodeNames(note []byte) (map[objectKey]*embedded, error) {
	const headerSize = len(namesMagic) + 1
	switch {
	case len(note) < headerSize || !strings.HasPrefix(string(note[:headerSize]), namesMagic):
		return nil, errNamesDamaged
	case note[len(namesMagic)] != namesVersion:
		return nil, fmt.Errorf("they have version %q, which needs a newer perfx", note[len(namesMagic)])
	}
	inflater, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxNamesSize))
	if err != nil {
		return nil, err
	}
	defer inflater.Close()
	body, err := inflater.DecodeAll(note[headerSize:], nil)
	if err != nil {
		return nil, errNamesDamaged
	}
	return decodeNamesBody(body)
}

func decodeNamesBody(body []byte) (map[objectKey]*embedded, error) {
	d := namesDecoder{texts: cursor.New(body, binary.LittleEndian)}
	d.numbers = d.texts.Sub(d.texts.ULEB())
	objects := map[objectKey]*embedded{}
	for n := &d.numbers; n.Len() > 0 && d.row(); {
		o := &embedded{key: objectKey{d.text(), d.text(), n.ULEB() != 0, int32(n.ULEB()), n.ULEB(), n.ULEB()}}
		o.pieces = d.pieces()
		o.returns = d.pieces()
		for count := n.ULEB(); count > 0 && d.row(); count-- {
			o.loads = append(o.loads, jit.Load{Start: n.ULEB(), Size: n.ULEB(), Time: n.ULEB(), Name: d.text()})
		}
		objects[o.key] = o
	}
	if d.numbers.Failed() || d.texts.Failed() {
		return nil, errNamesDamaged
	}
	return objects, nil
}

// row counts one more entry, and reports whether to go on.
func (d *namesDecoder) row() bool {
	if d.rows++; d.rows > maxNamesRows {
		d.numbers.Fail()
	}
	return !d.numbers.Failed() && !d.texts.Failed()
}

func (d *namesDecoder) text() string { return string(d.texts.Bytes(d.texts.ULEB())) }

func (d *namesDecoder) pieces() (pieces []piece) {
	n := &d.numbers
	var previous piece
	for count := n.ULEB(); count > 0 && d.row(); count-- {
		p := piece{first: previous.last + n.ULEB()}
		p.last, p.bias = p.first+n.ULEB(), previous.bias+n.ULEB()
		if p.Name = d.text(); p.Name != "" {
			p.Start = p.first - n.ULEB()
			p.End, p.Sizeless = p.Start+n.ULEB(), n.ULEB() != 0
		}
		// A return address may be just past its function.
		if p.first < previous.last || p.last < p.first || p.Name != "" && (p.Start > p.first || p.End < p.last) {
			n.Fail()
		}
		pieces, previous = append(pieces, p), p
	}
	return pieces
}
