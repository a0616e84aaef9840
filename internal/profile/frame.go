package profile

import (
	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/dense"
)

// Frame is a code address in terms that do not depend on where the code was loaded.
type Frame struct {
	Offset  uint64 // as timeline.Mapping.Offset gives it; the address itself for NoObject
	Object  int32  // a timeline.Object's ID, NoObject or Truncated
	Version uint32 // tells apart JIT code that reused an address
	Mode    abi.CPUMode
	Return  bool // Offset is a return address, so the call is just before it
}

// Values of Frame.Object.
const (
	NoObject  = -1 // nothing was mapped at the address
	Truncated = -2 // not an address: the stack goes on, but we could not follow it
)

// frameTag packs all of a frame but its offset.
func frameTag(object int32, version uint32, mode abi.CPUMode, isReturn bool) uint64 {
	tag := uint64(version)<<32 | uint64(object-Truncated)<<4 | uint64(mode)<<1
	if isReturn {
		tag |= 1
	}
	return tag
}

// FrameID is an index into the frames of a profile or a FrameSet.
type FrameID int32

// FrameSet numbers distinct frames.
type FrameSet struct {
	Frames []Frame
	ids    hashTable
}

// Intern returns a frame's index in Frames. It takes the fields one by one, which keeps them in registers.
func (s *FrameSet) Intern(offset uint64, object int32, version uint32, mode abi.CPUMode, isReturn bool) FrameID {
	hash := hashPair(offset, frameTag(object, version, mode, isReturn))
	id := s.ids.find(hash, func(id int32) bool {
		f := &s.Frames[id]
		return f.Offset == offset && f.Object == object && f.Version == version && f.Mode == mode && f.Return == isReturn
	})
	if id < 0 {
		id, s.Frames = int32(len(s.Frames)), append(dense.Room(s.Frames, 1), Frame{offset, object, version, mode, isReturn})
		s.ids.sparse = true // it is asked about every frame of every sample
		s.ids.insert(hash, id)
	}
	return FrameID(id)
}
