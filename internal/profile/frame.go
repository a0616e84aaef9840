package profile

import "github.com/perfx/perfx/internal/abi"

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

// tag packs all but the offset.
func (f Frame) tag() uint64 {
	tag := uint64(f.Version)<<32 | uint64(f.Object-Truncated)<<4 | uint64(f.Mode)<<1
	if f.Return {
		tag |= 1
	}
	return tag
}

// FrameID is an index into the frames of a profile or a FrameSet.
type FrameID int32

// FrameSet numbers distinct frames.
type FrameSet struct {
	Frames []Frame
	ids    index
}

// Intern returns a frame's index in Frames.
func (s *FrameSet) Intern(f Frame) FrameID {
	id, added := s.ids.intern(f.Offset, f.tag())
	if added {
		s.Frames = append(s.Frames, f)
	}
	return FrameID(id)
}
