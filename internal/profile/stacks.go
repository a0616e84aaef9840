package profile

import (
	"math/bits"
	"slices"

	"github.com/perfx/perfx/internal/dense"
)

// blockFrames is the size of the blocks that stacks are stored in. Blocks never move, so growing copies nothing.
// The first few are smaller, because top makes a new set at each refresh.
const firstBlockFrames, blockFrames = 1 << 10, 1 << 16

// stackSet numbers distinct stacks.
type stackSet struct {
	blocks [][]FrameID
	places []stackPlace
	ids    hashTable
	lone   []int32 // by frame, the stack that has only that frame, plus one
}

type stackPlace struct{ block, start, end int32 }

func (s *stackSet) frames(id int32) []FrameID {
	p := s.places[id]
	return s.blocks[p.block][p.start:p.end]
}

// intern returns a stack's number. It copies a new stack.
func (s *stackSet) intern(stack []FrameID) int32 {
	id, hash := s.find(stack)
	if id >= 0 {
		return id
	}
	last := len(s.blocks) - 1
	if last < 0 || cap(s.blocks[last])-len(s.blocks[last]) < len(stack) {
		s.blocks, last = append(s.blocks, make([]FrameID, 0, max(min(firstBlockFrames<<min(last+1, 16), blockFrames), len(stack)))), last+1
	}
	start := len(s.blocks[last])
	s.blocks[last] = append(s.blocks[last], stack...)
	return s.insert(hash, stackPlace{int32(last), int32(start), int32(start + len(stack))})
}

func (s *stackSet) find(stack []FrameID) (id int32, hash uint32) {
	if len(stack) == 1 {
		if int(stack[0]) < len(s.lone) {
			return s.lone[stack[0]] - 1, 0
		}
		return -1, 0
	}
	var sum uint64
	for _, frame := range stack {
		sum = bits.RotateLeft64((sum^uint64(frame))*dense.Golden, 29)
	}
	hash = hashPair(sum, uint64(len(stack)))
	return s.ids.find(hash, func(id int32) bool { return slices.Equal(s.frames(id), stack) }), hash
}

func (s *stackSet) insert(hash uint32, place stackPlace) int32 {
	id := int32(len(s.places))
	s.places = append(dense.Room(s.places, 1), place)
	if stack := s.frames(id); len(stack) == 1 {
		*dense.At(&s.lone, stack[0]) = id + 1
	} else {
		s.ids.insert(hash, id)
	}
	return id
}

// adopt takes over another set's memory and stacks, whose frames have these ids here. It returns their new numbers.
func (s *stackSet) adopt(other *stackSet, frames []FrameID) []int32 {
	for _, block := range other.blocks {
		for i, frame := range block {
			block[i] = frames[frame]
		}
	}
	firstBlock, ids := int32(len(s.blocks)), make([]int32, len(other.places))
	s.blocks = append(s.blocks, other.blocks...)
	for i, place := range other.places {
		var hash uint32
		if ids[i], hash = s.find(other.frames(int32(i))); ids[i] < 0 {
			place.block += firstBlock
			ids[i] = s.insert(hash, place)
		}
	}
	return ids
}
