package unwind

import "github.com/perfx/perfx/internal/abi"

// Outcome says whether a stack reached its root, or else why not. Recordings store these values, so they never change.
type Outcome uint8

// The outcomes. Every one but Whole is a cause of truncation.
const (
	Whole Outcome = iota
	DumpEnded
	NoFile
	NoTable
	FellBehind
	NoDump
	OtherStack
	BadFrame
	TooDeep
	Unsupported

	Outcomes // how many there are
)

// Cause completes the sentence "Stacks are truncated because ...".
func (o Outcome) Cause() string {
	cause, _ := o.explain()
	return cause
}

// Fix says what the user can do about it, in the imperative.
func (o Outcome) Fix() string {
	_, fix := o.explain()
	return fix
}

func (o Outcome) explain() (cause, fix string) {
	switch o {
	case Whole:
		return "", ""
	case DumpEnded:
		return "the stack goes on past the part that the kernel copied",
			"build with -fno-omit-frame-pointer and record with -g, which copies 64 KB and follows frame pointers from there"
	case NoFile:
		return "a program or library is missing, or is not the one that ran",
			"keep the files in place while recording, and bring another machine's with 'perfx archive' or --symfs"
	case NoTable:
		return "some code has neither unwind tables nor frame pointers",
			"build it with -fasynchronous-unwind-tables; run Java with -XX:+PreserveFramePointer"
	case FellBehind:
		return "samples came faster than the recorder could unwind them", "lower the rate with -F"
	case NoDump:
		return "the kernel could not copy the stack, as happens while a process starts, exits or grows its stack",
			"read those samples by their kernel frames, or leave them out with -e cpu-clock:u"
	case OtherStack:
		return "the callers are on another stack, as under cgo or sigaltstack",
			"build C code with -fno-omit-frame-pointer (for cgo, in CGO_CFLAGS), which -g follows from one stack to the next"
	case BadFrame:
		return "a frame's unwind table does not lead to any code",
			"check the .cfi directives of the last function shown, if it is written in assembly"
	case TooDeep:
		return "the stack has more frames than a sample can hold", "look for runaway recursion in the frames shown"
	}
	return "perfx cannot unwind this architecture's stacks", "record with --call-graph fp"
}

// A marker lies in no mapping, and below the kernel's context markers: perf drops a chain with one that it does not know.
const markerBase = 0xdead_7e57_0000_0000

// Marker is the address that ends a stored callchain that is not whole. perf shows it as one unknown frame.
func Marker(outcome Outcome) uint64 { return markerBase + uint64(outcome) }

// MarkedOutcome reads back a Marker.
func MarkedOutcome(address uint64) (Outcome, bool) {
	if outcome := address - markerBase; outcome < 1<<8 {
		return Outcome(min(outcome, uint64(Unsupported))), true
	}
	return Whole, false
}

// Unwound reports whether an event's callchains were unwound while recording, so that one without a Marker is whole.
// Such an event states the size of its stack dumps, but its samples no longer have them.
func Unwound(attr *abi.Attr) bool {
	return attr.SampleStackUser != 0 && attr.SampleType&(abi.SampleStackUser|abi.SampleCallchain) == abi.SampleCallchain
}
