package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/timeline"
)

// The address space of the made-up process.
const (
	programAt = 0x40_0000
	jitAt     = 0x50_0000
	missingAt = 0x60_0000
	dataAt    = 0x70_0000
	stackAt   = 0x7ffc_0000_0000
)

// The functions of the made-up program, as offsets in its file.
const (
	rootAt      = 0x100 // the return address is undefined
	framelessAt = 0x140 // has 24 bytes on the stack
	recordAt    = 0x180 // keeps a frame record
	bareAt      = 0x1c0 // has no table
	tableAt     = 0x200
)

// program builds an ELF file for x86-64 or arm64, with some code at bareAt.
func program(arch string, code string) []byte {
	le := binary.LittleEndian
	machine, shared := elf.EM_X86_64, []byte{16, 1, 0x03, 0x0c, 7, 8, 0x90, 1}
	functions := [][]byte{{0x07, 16}, {0x0e, 24}, {0x0c, 6, 16, 0x86, 2}}
	if arch == "aarch64" {
		machine, shared = elf.EM_AARCH64, []byte{30, 1, 0x03, 0x0c, 31, 0}
		functions = [][]byte{{0x07, 30}, {}, {0x2d, 0x0e, 48, 0x9d, 6, 0x9e, 5}}
	}
	// An .eh_frame_hdr with no search table, and then .eh_frame.
	table := le.AppendUint32([]byte{1, 0x03, 0xff, 0xff}, programAt+tableAt+8)
	entry := func(body []byte) { table = append(le.AppendUint32(table, uint32(len(body))), body...) }
	entry(append([]byte{0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78}, shared...))
	for i, instructions := range functions {
		body := le.AppendUint32(le.AppendUint32(nil, uint32(len(table)-4)), uint32(programAt+rootAt+0x40*i))
		entry(append(append(le.AppendUint32(body, 0x40), 0), instructions...))
	}
	size := uint64(tableAt + len(table))
	var file bytes.Buffer
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_DYN), Machine: uint16(machine), Version: 1,
			Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 2,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: 5, Vaddr: programAt, Filesz: size, Memsz: size},
		elf.Prog64{Type: uint32(elf.PT_GNU_EH_FRAME), Off: tableAt, Vaddr: programAt + tableAt, Filesz: 8},
	} {
		_ = binary.Write(&file, le, part)
	}
	data := append(append(file.Bytes(), make([]byte, tableAt-file.Len())...), table...)
	copy(data[bareAt+8:], code)
	return data
}

type process struct {
	*Unwinder
	space timeline.Space
}

func newProcess(arch string, data []byte) process {
	const programID = "the program"
	program, _ := object.Parse(data) // nil if it is damaged
	mapped := func(id string) *object.File { return map[string]*object.File{programID: program}[id] }
	history, finder := timeline.New(), locate.NewFinder(locate.Options{Mapped: mapped}, locate.Origin{Arch: arch})
	history.SetBuildID(abi.ModeUser, 1, "/absent/program", []byte(programID))
	for start, path := range map[uint64]string{programAt: "/absent/program", jitAt: "//anon", missingAt: "/absent/library"} {
		history.Map(&abi.Mmap{Misc: abi.Misc(abi.ModeUser), Pid: 1, Tid: 1, Start: start, Len: 0x1000, Prot: abi.ProtExec, Path: path}, 1)
	}
	history.Map(&abi.Mmap{Misc: abi.Misc(abi.ModeUser), Pid: 1, Tid: 1, Start: dataAt, Len: 0x1000, Prot: abi.ProtRead, Path: "/absent/program"}, 1)
	space := history.NewCursor().At(1, 1, 2).User
	return process{NewTables(finder, arch).NewUnwinder(), space}
}

// moment is a sample of the made-up process, whose stack pointer is stackAt.
type moment struct {
	pc, fp, link uint64
	stack, chain []uint64
}

func (p process) sample(m moment) *abi.Sample {
	machine, registers := p.tables.wide, make([]uint64, 34)
	registers[machine.perfPC], registers[machine.perfNames[machine.sp]], registers[machine.perfNames[machine.fp]] = m.pc, stackAt, m.fp
	if !machine.isX86() {
		registers[machine.link] = m.link
	}
	words := func(values []uint64) abi.Words { return abi.EncodeWords(abi.LittleEndian, nil, values) }
	return &abi.Sample{SampleTail: abi.SampleTail{
		UserRegs:  abi.Registers{ABI: abi.Regs64, Mask: 1<<34 - 1, Values: words(registers)},
		UserStack: words(m.stack).Bytes, Callchain: words(append([]uint64{abi.ContextUser, m.pc}, m.chain...)),
	}}
}

// Addresses inside the functions.
const (
	root      = programAt + rootAt + 8
	frameless = programAt + framelessAt + 8
	record    = programAt + recordAt + 8
	bare      = programAt + bareAt + 8
	signed    = 0x0035 << 48
)

func TestUnwind(t *testing.T) {
	const far = stackAt + 0x10000
	signalFrame := slices.Concat(make([]uint64, 39+29), []uint64{0, record, stackAt + 8*72, frameless}, []uint64{0, root})
	for name, c := range map[string]struct {
		arch, code string
		moment
		callers []uint64
		outcome Outcome
	}{
		"tables":            {moment: moment{pc: frameless, fp: stackAt + 24, stack: []uint64{0, 0, record, 0, root}}, callers: []uint64{record, root}},
		"dump ends":         {moment: moment{pc: frameless, stack: []uint64{0, 0, frameless, 0}}, callers: []uint64{frameless}, outcome: DumpEnded},
		"no dump":           {moment: moment{pc: frameless}, outcome: NoDump},
		"missing file":      {moment: moment{pc: frameless, stack: []uint64{0, 0, missingAt + 9, root}}, callers: []uint64{missingAt + 9}, outcome: NoFile},
		"return into data":  {moment: moment{pc: frameless, stack: []uint64{0, 0, dataAt + 9, root}}, outcome: BadFrame},
		"frame points down": {moment: moment{pc: record, fp: stackAt, stack: []uint64{stackAt, record}}, callers: []uint64{record}, outcome: BadFrame},
		"jit":               {moment: moment{pc: jitAt, fp: stackAt + 8, stack: []uint64{0, 0, root}}, callers: []uint64{root}},
		"jit, no record":    {moment: moment{pc: jitAt, fp: 3, stack: []uint64{0, 0, root}}, outcome: NoTable},
		"before a prologue": {code: "\x55", moment: moment{pc: bare, stack: []uint64{root}}, callers: []uint64{root}},
		"an outer frame's record": {
			code:   "\x90\xe8\xb2\xff\xff\xff", // a call of the function at recordAt
			moment: moment{pc: bare, fp: stackAt, stack: []uint64{0, bare + 6}}, outcome: NoTable,
		},
		"chain joins": {
			moment:  moment{pc: frameless, fp: stackAt + 24, stack: []uint64{0, 0, record, far, record}, chain: []uint64{record, record, root}},
			callers: []uint64{record, record, record, root},
		},
		"chain skips a frameless function": {
			moment:  moment{pc: record, fp: far, stack: []uint64{0}, chain: []uint64{frameless, root}},
			callers: []uint64{frameless}, outcome: DumpEnded,
		},
		"chain disagrees with the dump": {
			moment:  moment{pc: record, fp: stackAt, stack: []uint64{far, record}, chain: []uint64{frameless, root}},
			callers: []uint64{record}, outcome: DumpEnded,
		},
		"arm64 signed": {
			arch: "aarch64", moment: moment{pc: frameless, link: record | signed, stack: []uint64{0, root | signed}}, callers: []uint64{record, root},
		},
		"arm64 link register is used once": {
			arch: "aarch64", moment: moment{pc: frameless, link: frameless, stack: []uint64{0}}, callers: []uint64{frameless}, outcome: BadFrame,
		},
		"arm64 jit frame of unknown size": {
			arch:    "aarch64",
			moment:  moment{pc: jitAt, fp: stackAt, stack: []uint64{stackAt + 32, record, 0, frameless, 0, root}},
			callers: []uint64{record, root},
		},
		"arm64 signal": {
			arch: "aarch64", code: "\x68\x11\x80\xd2\x01\x00\x00\xd4",
			moment: moment{pc: frameless, link: bare, stack: signalFrame}, callers: []uint64{bare + 1, frameless + 1, record, root},
		},
	} {
		if c.arch == "" {
			c.arch = "x86_64"
		}
		p := newProcess(c.arch, program(c.arch, c.code))
		got, outcome := p.Unwind(nil, p.space, p.sample(c.moment))
		if want := append([]uint64{c.pc}, c.callers...); !slices.Equal(got, want) || outcome != c.outcome {
			t.Errorf("%s: got %x, outcome %d; want %x, outcome %d", name, got, outcome, want, c.outcome)
		}
	}
}

func TestLeafCallerIsAddedOnlyWhereTheChainLacksIt(t *testing.T) {
	p := newProcess("aarch64", program("aarch64", ""))
	for pc, lacks := range map[uint64]bool{frameless: true, record: false, root: false, jitAt: false, missingAt: false} {
		if caller, ok := p.LeafCaller(p.space, p.sample(moment{pc: pc, link: record | signed})); ok != lacks || ok && caller != record {
			t.Errorf("at %#x got %#x, %v", pc, caller, ok)
		}
	}
}

// However little of a stack was dumped, the result is the start of the true stack, and whole only if it is all of it.
func TestACutDumpGivesAPrefix(t *testing.T) {
	p := newProcess("x86_64", program("x86_64", ""))
	rapid.Check(t, func(t *rapid.T) {
		truth := append(rapid.SliceOfN(rapid.SampledFrom([]uint64{frameless, record, record, jitAt + 1}), 1, 30).Draw(t, "calls"), root)
		m, lastRecord := moment{pc: truth[0]}, -1
		for i, pc := range truth[:len(truth)-1] {
			if m.stack = append(m.stack, root, record); pc != frameless { // stale addresses, to tempt a wrong rule
				if at := stackAt + 8*uint64(len(m.stack)-1); lastRecord < 0 {
					m.fp = at
				} else {
					m.stack[lastRecord] = at
				}
				lastRecord, m.chain = len(m.stack)-1, append(m.chain, truth[i+1])
			}
			m.stack = append(m.stack, truth[i+1])
		}
		cut := rapid.IntRange(0, len(m.stack)).Draw(t, "cut")
		mustBeWhole := cut == len(m.stack) || !slices.Contains(truth, frameless)
		m.stack = m.stack[:cut]
		got, outcome := p.Unwind(nil, p.space, p.sample(m))
		if len(got) > len(truth) || !slices.Equal(got, truth[:len(got)]) || (outcome == Whole) != (len(got) == len(truth)) || mustBeWhole && outcome != Whole {
			t.Fatalf("got %x, outcome %d; the truth is %x", got, outcome, truth)
		}
	})
}

func TestUnwindStopsAtItsLimitAndDoesNotAllocate(t *testing.T) {
	p := newProcess("x86_64", program("x86_64", ""))
	sample := p.sample(moment{pc: frameless, stack: slices.Repeat([]uint64{frameless}, 4*MaxFrames)})
	frames, outcome := p.Unwind(nil, p.space, sample)
	if len(frames) != MaxFrames || outcome != TooDeep {
		t.Errorf("got %d frames, outcome %d", len(frames), outcome)
	}
	if n := testing.AllocsPerRun(5, func() { p.Unwind(frames[:0], p.space, sample) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestMarkersReadBack(t *testing.T) {
	for outcome := range Outcomes {
		if got, ok := MarkedOutcome(Marker(outcome)); !ok || got != outcome || Marker(outcome) >= abi.ContextMax {
			t.Errorf("outcome %d came back as %d, %v", outcome, got, ok)
		}
	}
	if _, ok := MarkedOutcome(root); ok {
		t.Error("an address passed for a marker")
	}
}

func FuzzUnwind(f *testing.F) {
	arches := []string{"x86_64", "aarch64", "s390x", "i686"}
	for i, arch := range arches[:2] {
		data := program(arch, "\x55")
		s := newProcess(arch, data).sample(moment{
			pc: frameless, fp: stackAt + 24, link: record, stack: []uint64{0, jitAt, record, stackAt + 64, bare}, chain: []uint64{bare, root},
		})
		f.Add(uint8(i), data, s.UserRegs.Values.Bytes, s.UserStack, s.Callchain.Bytes)
	}
	f.Fuzz(func(t *testing.T, form uint8, data, registers, stack, chain []byte) {
		p, sample := newProcess(arches[form%4], data), &abi.Sample{}
		sample.UserRegs = abi.Registers{ABI: abi.Regs64 - uint64(form>>2&1), Mask: 1<<(len(registers)/8) - 1, Values: abi.Words{Bytes: registers}}
		sample.UserStack, sample.Callchain = stack, abi.Words{Bytes: chain}
		p.LeafCaller(p.space, sample)
		frames, outcome := p.Unwind(nil, p.space, sample)
		if len(frames) > MaxFrames || outcome >= Outcomes {
			t.Fatalf("%d frames, outcome %d", len(frames), outcome)
		}
		for _, address := range frames[min(1, len(frames)):] {
			if p.space.Find(address) == nil && p.space.Find(address-1) == nil && p.space.Find(address-2) == nil {
				t.Fatalf("%#x is not in code", address)
			}
		}
	})
}
