package perfdata

import (
	"fmt"
	"strings"
)

// Stats says what a recording held, and what of it could not be read.
type Stats struct {
	Name        string             // of the input
	Records     [knownTypes]uint64 // by abi.RecordType
	LostSamples []uint64           // by event

	Foreign      uint64 // simpleperf's own records
	Unknown      uint64 // records of a type that no known recorder writes
	AuxBytes     uint64 // of hardware trace
	ConsoleBytes uint64 // of text that was printed into a pipe

	// Malformed is for the caller to add to: samples whose parts did not fit their size.
	Malformed uint64

	Unfinished    bool     // the recorder was killed, or is still running
	Truncated     bool     // the header promises more bytes than there are
	Damage        []Damage // the first few places
	DamagedPlaces int
	DamagedBytes  int64

	last Damage
}

// Damage is a stretch that was skipped. Inside compressed data, Offset is that of the compressed record.
type Damage struct {
	Kind         DamageKind
	Offset, Size int64
}

// DamageKind is the reason for skipping, in words.
type DamageKind string

// The kinds of damage.
const (
	DamageChecksum    DamageKind = "wrong checksum"
	DamageMissing     DamageKind = "records missing"
	DamageCut         DamageKind = "a record cut short"
	DamageZeroSize    DamageKind = "a record of size zero"
	DamageNonsense    DamageKind = "not a record"
	DamageUnknownType DamageKind = "unknown type of record"
	DamageUnknownID   DamageKind = "samples of no known event"
	DamageCompressed  DamageKind = "compressed data that does not inflate"
	DamageFeature     DamageKind = "a malformed header section"
)

func (s *Stats) damaged(kind DamageKind, offset, size int64) {
	s.DamagedBytes += size
	if s.last.Kind == kind && (offset == s.last.Offset || offset == s.last.Offset+s.last.Size) {
		s.last.Size += size
	} else {
		s.last = Damage{kind, offset, size}
		s.DamagedPlaces++
	}
	if s.DamagedPlaces <= maxListedDamage {
		s.Damage = append(s.Damage[:s.DamagedPlaces-1], s.last)
	}
}

// Partial reports whether a result from this recording may lack something. The exit status is then 3.
func (s *Stats) Partial() bool {
	return s.Unfinished || s.Truncated || s.DamagedPlaces > 0 || s.Malformed > 0
}

// Notices returns what the user should be told. All that makes the result partial is in the last.
func (s *Stats) Notices() []string {
	var notices []string
	if s.AuxBytes > 0 {
		notices = append(notices, fmt.Sprintf("skipped %d bytes of hardware trace (AUX data), which perfx does not decode; 'perf inject --itrace' turns it into samples", s.AuxBytes))
	}
	if s.Foreign > 0 {
		notices = append(notices, fmt.Sprintf("skipped %d of simpleperf's own records, which hold such things as its symbols and joined stacks", s.Foreign))
	}
	if s.ConsoleBytes > 0 {
		notices = append(notices, fmt.Sprintf("skipped %d bytes of text between the records of %s; keep the recorder's standard error out of the pipe", s.ConsoleBytes, s.Name))
	}
	if s.Partial() {
		notices = append(notices, s.warning())
	}
	return notices
}

func (s *Stats) warning() string {
	state, fix := "is damaged", "copy it again from where it was made, or record again"
	switch {
	case s.Unfinished:
		state, fix = "was never finished: its recorder was killed, ran out of space or is still running", "end a recorder with Ctrl-C or SIGTERM"
	case s.Truncated:
		state = "is cut short"
	case s.Unknown > 0:
		fix = "if a newer perf wrote it, update perfx; if not, " + fix
	}
	lines := []string{fmt.Sprintf("warning: %s %s. The result covers the records that could be read; %s.", s.Name, state, fix)}
	for _, d := range s.Damage {
		lines = append(lines, fmt.Sprintf("  offset %d (%#[1]x): skipped %d bytes: %s", d.Offset, d.Size, d.Kind))
	}
	if s.DamagedPlaces > len(s.Damage) {
		lines = append(lines, fmt.Sprintf("  in all, skipped %d bytes in %d places", s.DamagedBytes, s.DamagedPlaces))
	}
	if s.Unknown > 0 {
		lines = append(lines, fmt.Sprintf("  records of unknown type: %d", s.Unknown))
	}
	if s.Malformed > 0 {
		lines = append(lines, fmt.Sprintf("  samples skipped because their parts do not fit their size: %d", s.Malformed))
	}
	return strings.Join(lines, "\n")
}
