package capture

import (
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// Origin is that of a record that we make up. Its time of zero puts it before all that the kernel wrote.
func (s *Stream) Origin(pid, tid int32) abi.Origin {
	return abi.Origin{Pid: pid, Tid: tid, ID: s.Events[0].IDs[0]}
}

// Earlier is a set of things that were there before a stream started.
type Earlier uint8

// What a stream makes up records for.
const (
	EarlierTasks Earlier = 1 << iota
	EarlierMappings
	EarlierCgroups
)

// describeTasks makes up the FORK, COMM and MMAP2 records that the kernel would have sent had we been there.
func (s *Stream) describeTasks() (records []byte) {
	if s.sampling.Unasked&EarlierTasks != 0 {
		return nil
	}
	pids := s.Scope.pids()
	if len(pids) == 0 {
		pids = numberedEntries("/proc")
	}
	for _, pid := range pids {
		records = s.describeProcess(records, pid)
	}
	return records
}

func (s *Stream) describeProcess(dst []byte, pid int) []byte {
	layout, process := s.Layout(), int32(pid)
	stat, ok := readStat(pid)
	if !ok {
		return dst
	}
	dst = s.AppendThread(dst, process, process, int32(stat.parent), stat.name)
	running := pid // a main thread that has ended shows no mappings
	for _, thread := range threadsOf(pid) {
		if name := thread.Name(); thread.Tid != pid && name != "" {
			if dst = s.AppendThread(dst, process, int32(thread.Tid), process, name); stat.zombie {
				running = thread.Tid
			}
		}
	}
	if s.sampling.Unasked&EarlierMappings != 0 {
		return dst
	}
	for mapping := range mappingsOf(running) {
		if mapping.Prot&abi.ProtExec != 0 || layout.Attr.Has(abi.AttrMmapData) {
			mapping.Pid, mapping.Tid = process, int32(running)
			dst = layout.AppendMmap(dst, mapping, s.Origin(process, process))
		}
	}
	return dst
}

// AppendThread makes up the records of a thread that is already there. The parent of all but a main thread is its process.
func (s *Stream) AppendThread(dst []byte, pid, tid, parent int32, name string) []byte {
	// MiscForkExec tells a reader not to copy the parent's mappings.
	fork := abi.Task{Misc: abi.MiscForkExec, Pid: pid, Tid: tid, ParentPid: parent, ParentTid: parent}
	if dst = s.Layout().AppendTask(dst, abi.RecordFork, fork, s.Origin(pid, tid)); name == "" {
		return dst
	}
	return s.Layout().AppendComm(dst, abi.Comm{Pid: pid, Tid: tid, Name: name[:min(len(name), maxCommLength)]}, s.Origin(pid, tid))
}

// maxCommLength is the kernel's. Only the names of its own workers are longer in /proc.
const maxCommLength = 15

// mappingsOf lists what a task has mapped now, with the names that the kernel gives in its records.
func mappingsOf(id int) iter.Seq[abi.Mmap] {
	return func(yield func(abi.Mmap) bool) {
		text, _ := os.ReadFile(ProcPath(id, "maps"))
		for line := range strings.Lines(string(text)) {
			if mapping, ok := parseMapping(line); ok && !yield(mapping) {
				return
			}
		}
	}
}

// parseMapping reads "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH".
func parseMapping(line string) (m abi.Mmap, ok bool) {
	rest, ok := strings.TrimSuffix(line, "\n"), true
	until := func(separator string) (field string) {
		field, rest, _ = strings.Cut(rest, separator)
		return field
	}
	number := func(separator string, base int) uint64 {
		value, err := strconv.ParseUint(until(separator), base, 64)
		ok = ok && err == nil
		return value
	}
	m.Start = number("-", 16)
	m.Len = number(" ", 16) - m.Start
	permissions := until(" ")
	m.PgOff, m.Major, m.Minor, m.Inode = number(" ", 16), uint32(number(":", 16)), uint32(number(" ", 16)), number(" ", 10)
	m.Misc, m.Flags = abi.Misc(abi.ModeUser)|abi.MiscMmapData, abi.MapPrivate
	for _, letter := range permissions {
		switch letter {
		case 'r':
			m.Prot |= abi.ProtRead
		case 'w':
			m.Prot |= abi.ProtWrite
		case 'x':
			m.Prot, m.Misc = m.Prot|abi.ProtExec, abi.Misc(abi.ModeUser)
		case 's':
			m.Flags = abi.MapShared
		}
	}
	switch m.Path = strings.ReplaceAll(strings.TrimLeft(rest, " "), `\012`, "\n"); {
	case m.Path == "" || strings.HasPrefix(m.Path, "[anon:"):
		m.Path = "//anon"
	case len(m.Path) >= unix.PathMax:
		m.Path = "//toolong"
	}
	return m, ok
}
