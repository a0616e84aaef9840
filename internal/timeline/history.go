package timeline

import (
	"math"
	"slices"
	"sort"
)

// history is a value that changes over time. Its versions are in time order.
type history[T any] []version[T]

type version[T any] struct {
	since uint64
	value T
}

// span is the times from since up to, but not including, until.
type span struct{ since, until uint64 }

func (s span) contains(time uint64) bool { return time-s.since < s.until-s.since }

func (s span) intersect(other span) span {
	return span{max(s.since, other.since), min(s.until, other.until)}
}

// started counts the versions that had begun by a time.
func (h history[T]) started(time uint64) int {
	return sort.Search(len(h), func(i int) bool { return h[i].since > time })
}

// at returns the value at a time, which is zero before the first version, and how long it holds.
func (h history[T]) at(time uint64) (value T, holds span) {
	holds.until = math.MaxUint64
	n := h.started(time)
	if n > 0 {
		value, holds.since = h[n-1].value, h[n-1].since
	}
	if n < len(h) {
		holds.until = h[n].since
	}
	return value, holds
}

func (h history[T]) latest() (value T) {
	if len(h) > 0 {
		value = h[len(h)-1].value
	}
	return value
}

// then adds a version. One that is no later than the last takes its place.
func (h history[T]) then(time uint64, value T) history[T] {
	if last := len(h) - 1; last >= 0 && h[last].since >= time {
		h[last].value = value
		return h
	}
	return append(h, version[T]{time, value})
}

// from drops the versions that had been replaced by a time.
func (h history[T]) from(time uint64) history[T] {
	return slices.Delete(h, 0, max(h.started(time)-1, 0))
}
