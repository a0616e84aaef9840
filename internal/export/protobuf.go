package export

import (
	"encoding/binary"
	"slices"
)

// The wire types that go beside a field's number.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
)

// message is an encoded protocol buffer, to which fields are appended.
type message []byte

// number leaves out a zero, which is what a reader then assumes.
func (m message) number(field uint64, value uint64) message {
	if value == 0 {
		return m
	}
	return m.always(field, value)
}

// always keeps a zero, as one field of a choice must.
func (m message) always(field uint64, value uint64) message {
	return m.element(field<<3 | wireVarint).element(value)
}

func (m message) fixed64(field uint64, value uint64) message {
	return binary.LittleEndian.AppendUint64(m.element(field<<3|wireFixed64), value)
}

// bytes appends a nested message, a packed list or a string.
func (m message) bytes(field uint64, value []byte) message {
	return append(m.element(field<<3|wireBytes).element(uint64(len(value))), value...)
}

// open starts a nested message or a packed list, which close ends.
func (m message) open(field uint64) (_ message, start int) {
	m = append(m.element(field<<3|wireBytes), 0)
	return m, len(m)
}

func (m message) close(start int) message {
	var buffer [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(buffer[:0], uint64(len(m)-start))
	if m[start-1] = length[0]; len(length) > 1 {
		m = slices.Insert(m, start, length[1:]...)
	}
	return m
}

// element appends to a packed list of numbers.
func (m message) element(value uint64) message { return binary.AppendUvarint(m, value) }

// numbers appends a nested message whose fields, from the first, are these numbers.
func (m message) numbers(field uint64, values ...uint64) message {
	m, start := m.open(field)
	return m.fields(values...).close(start)
}

// fields appends numbers as the fields from the first on.
func (m message) fields(values ...uint64) message {
	for i, value := range values {
		m = m.number(uint64(i+1), value)
	}
	return m
}

func oneIf(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func packed(numbers ...uint64) (list message) {
	for _, n := range numbers {
		list = list.element(n)
	}
	return list
}
