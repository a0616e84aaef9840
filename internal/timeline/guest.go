package timeline

import (
	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
)

// AssumeGuests takes in mappings of guests' kernels that come from the user's files. They hold for a guest of
// which the recording itself has none.
func (t *Timeline) AssumeGuests(maps []abi.Mmap) {
	recorded := t.guests
	t.guests = map[int32]history[Space]{}
	for i := range maps {
		t.Map(&maps[i], 0)
	}
	t.guests, t.assumed = recorded, t.guests
}

func (t *Timeline) mapGuest(mapping *Mapping, pid int32, time uint64) {
	space := t.guests[pid].latest()
	// Modules come first, so this recording has none. Those assumed are of the same boot if the kernel has not moved.
	if assumed := t.assumed[pid].latest(); len(t.guests[pid]) == 0 && mapping.Object.Kind == locate.KindKernel {
		if kernel := assumed.Find(mapping.Start); kernel != nil && kernel.Start == mapping.Start {
			space = assumed
		}
	}
	t.guests[pid] = t.guests[pid].then(time, space.with(mapping))
}

// guestKernel returns the history of the kernel that a host process runs.
func (t *Timeline) guestKernel(pid int32) history[Space] {
	for _, pid := range [...]int32{pid, locate.AnyGuest} {
		if recorded := t.guests[pid]; len(recorded) > 0 {
			return recorded
		}
		if assumed := t.assumed[pid]; len(assumed) > 0 {
			return assumed
		}
	}
	return nil
}
