package export

import "encoding/binary"

// The wire types that go beside a field's number.
const (
	wireVarint = 0
	wireBytes  = 2
)

// message is an encoded protocol buffer, to which fields are appended.
type message []byte

// number leaves out a zero, which is what a reader then assumes.
func (m message) number(field uint64, value uint64) message {
	if value == 0 {
		return m
	}
	return m.element(field<<3 | wireVarint).element(value)
}

// bytes appends a nested message, a packed list or a string.
func (m message) bytes(field uint64, value []byte) message {
	return append(m.element(field<<3|wireBytes).element(uint64(len(value))), value...)
}

// element appends to a packed list of numbers.
func (m message) element(value uint64) message { return binary.AppendUvarint(m, value) }

// numbers appends a nested message whose fields, from the first, are these numbers.
func (m message) numbers(field uint64, values ...uint64) message {
	nested := make(message, 0, 128)
	for i, value := range values {
		nested = nested.number(uint64(i+1), value)
	}
	return m.bytes(field, nested)
}
