package timeline

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
)

// The model keeps, for every time and process, a full copy of what each address is.
func TestTimelineAgreesWithACopyOfEveryState(t *testing.T) {
	const addresses, pids = 24, 3
	rapid.Check(t, func(t *rapid.T) {
		history, pid := New(), rapid.Int32Range(1, pids)
		states := []map[int32]map[uint64]string{{}}
		for time := uint64(1); time < 30; time++ {
			state, own := maps.Clone(states[time-1]), pid.Draw(t, "pid")
			switch other := pid.Draw(t, "other"); rapid.IntRange(0, 7).Draw(t, "kind") {
			case 0:
				history.Rename(abi.Comm{Misc: abi.MiscCommExec, Pid: own, Tid: own}, time)
				state[own] = nil
			case 1:
				history.Fork(abi.Task{Pid: own, Tid: own, ParentPid: other, ParentTid: other}, time)
				state[own] = state[other]
			default:
				m := abi.Mmap{Misc: abi.Misc(abi.ModeUser), Pid: own, Path: fmt.Sprint("/", time), PgOff: 100}
				m.Start, m.Len = rapid.Uint64Range(0, addresses).Draw(t, "start"), rapid.Uint64Range(0, 9).Draw(t, "size")
				history.Map(&m, time)
				space := map[uint64]string{}
				maps.Copy(space, state[own])
				for i := range m.Len {
					space[m.Start+i] = fmt.Sprint(m.Path, "+", m.PgOff+i)
				}
				state[own] = space
			}
			states = append(states, state)
		}
		since, cursor := rapid.IntRange(0, len(states)-1).Draw(t, "since"), history.NewCursor()
		history.Forget(uint64(since))
		for time := since; time < len(states); time++ {
			for own := int32(1); own <= pids; own++ {
				for address := range uint64(addresses + 10) {
					got := ""
					if m := cursor.At(own, own, uint64(time)).User.Find(address); m != nil {
						got = fmt.Sprint(m.Object.Path, "+", m.Offset(address))
					}
					if want := states[time][own][address]; got != want {
						t.Fatalf("time %d, pid %d, address %d: got %q, want %q", time, own, address, got, want)
					}
				}
			}
		}
	})
}

func TestForgetKeepsAProcessUntilItsLastThreadEnds(t *testing.T) {
	history, layout := New(), abi.NewLayout(abi.Native, abi.Attr{})
	exit := func(tid int32, time uint64) {
		history.Apply(layout, layout.AppendTask(nil, abi.RecordExit, abi.Task{Pid: 5, Tid: tid}, abi.Origin{}), time)
		history.Forget(time + 1)
	}
	history.Fork(abi.Task{Pid: 5, Tid: 5, ParentPid: 1, ParentTid: 1}, 1)
	history.Fork(abi.Task{Pid: 5, Tid: 6, ParentPid: 5, ParentTid: 5}, 2)
	history.Map(&abi.Mmap{Pid: 5, Start: 10, Len: 10, Path: "/a"}, 3)
	if exit(5, 4); history.NewCursor().At(5, 6, 5).User.Find(10) == nil {
		t.Error("the mappings went with the first thread")
	}
	if exit(6, 6); len(history.processes) != 0 || len(history.threads) != 1 {
		t.Errorf("left behind: %v, %v", history.processes, history.threads)
	}
}
