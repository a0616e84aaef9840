package e2e

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/testenv"
)

// Few test machines can record branches or memory accesses, so these helpers write what hardware would.

// walker follows a program's control flow, tossing a coin at each conditional branch.
type walker struct {
	*testenv.Sandbox
	t       *testing.T
	program string
	buildID []byte
	code    map[uint64]walkedInstruction
	symbols map[string]uint64
	random  *rand.Rand

	at              uint64
	branches, calls []walkedBranch // newest first
}

type walkedInstruction struct {
	mnemonic     string
	target, next uint64
}

type walkedBranch struct{ from, to, flags uint64 }

const (
	walkPid, walkDepth = 4242, 16
	walkBase           = 0x400000
)

func newWalker(t *testing.T) *walker {
	if runtime.GOARCH != "amd64" {
		t.Skip("follows x86-64 code")
	}
	s := testenv.New(t)
	w := &walker{Sandbox: s, t: t, code: map[uint64]walkedInstruction{}, symbols: map[string]uint64{}}
	w.program = s.Compile("walk", "gcc", "testdata/branches/walk.c", "-g", "-O0", "-no-pie", "-Wl,--build-id")
	lines := regexp.MustCompile(`(?m)^ +([0-9a-f]+):\t(\S+) *([0-9a-f]*)`).
		FindAllStringSubmatch(s.Run("objdump", "-d", "--no-show-raw-insn", w.program).Stdout, -1)
	hex := func(text string) uint64 {
		value, _ := strconv.ParseUint(text, 16, 64) // only jumps and calls have a target
		return value
	}
	for i, line := range lines[:len(lines)-1] {
		w.code[hex(line[1])] = walkedInstruction{line[2], hex(line[3]), hex(lines[i+1][1])}
	}
	file, err := elf.Open(w.program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, symbolsErr := file.Symbols()
	note, noteErr := file.Section(".note.gnu.build-id").Data()
	if err := errors.Join(symbolsErr, noteErr); err != nil {
		t.Fatal(err)
	}
	w.buildID = note[16:]
	for _, symbol := range symbols {
		w.symbols[symbol.Name] = symbol.Value
	}
	return w
}

// advance runs a number of instructions. A block takes up to slowest cycles.
func (w *walker) advance(instructions int, slowest uint64) {
	for range instructions {
		now := w.code[w.at]
		// The flags: mispredicted or predicted, cycles, and the kind of branch.
		b := walkedBranch{w.at, now.target, 2>>(w.random.IntN(8)/7) | (1+w.random.Uint64N(slowest))<<4}
		switch {
		case now.mnemonic == "call":
			b.flags, w.calls = b.flags|4<<20, slices.Insert(w.calls, 0, walkedBranch{b.from, b.to, 0})
		case now.mnemonic == "ret":
			b.flags, b.to, w.calls = b.flags|6<<20, w.code[w.calls[0].from].next, w.calls[1:]
		case now.mnemonic == "jmp":
			b.flags |= 2 << 20
		case strings.HasPrefix(now.mnemonic, "j") && w.random.IntN(3) > 0:
			b.flags |= 1 << 20
		default:
			w.at = now.next
			continue
		}
		w.at, w.branches = b.to, slices.Insert(w.branches[:min(len(w.branches), walkDepth-1)], 0, b)
	}
}

// write makes a recording of a number of samples. Fill sets a sample's other fields, and returns its branches,
// which must be the last field.
func (w *walker) write(name string, attr abi.Attr, samples int, fill func(*abi.Sample) []walkedBranch) string {
	w.random, w.at, w.branches, w.calls = rand.New(rand.NewPCG(1, uint64(samples))), w.symbols["main"], nil, nil
	attr.Size, attr.SamplePeriod, attr.Flags = abi.AttrSizePortable, 1000, abi.AttrSampleIDAll|abi.AttrExcludeKernel
	attr.SampleType |= abi.SampleIP | abi.SampleTID | abi.SampleTime | abi.SamplePeriod
	header := &perfdata.Header{Events: []*perfdata.Event{{Name: "cycles:u", Attr: attr, IDs: []uint64{1}}}}
	header.Arch, header.CPUsAvailable, header.CPUsOnline = "x86_64", 1, 1
	file, err := os.Create(w.Path(name))
	if err != nil {
		w.t.Fatal(err)
	}
	out, err := perfdata.NewFileWriter(file, header)
	if err != nil {
		w.t.Fatal(err)
	}
	layout, origin, user := header.Events[0].Layout, abi.Origin{Pid: walkPid, Tid: walkPid, Time: 1}, abi.Misc(abi.ModeUser)
	data := layout.AppendComm(nil, abi.Comm{Pid: walkPid, Tid: walkPid, Name: "walk"}, origin)
	mapping := abi.Mmap{Misc: user, Pid: walkPid, Tid: walkPid, Start: walkBase, Len: 0x3000, Prot: abi.ProtExec, Path: w.program, BuildID: w.buildID}
	data = layout.AppendMmap(data, mapping, origin)
	mapping.Start, mapping.PgOff, mapping.Prot = walkBase+0x3000, 0x2000, 3 // the linker starts data a page further on
	data = layout.AppendMmap(data, mapping, origin)
	for range samples {
		origin.Time += 1000
		sample := abi.Sample{Origin: origin, Misc: user, Period: attr.SamplePeriod}
		branches, start := fill(&sample), len(data)
		if data = layout.AppendSample(data, &sample); len(branches) > 0 {
			data = binary.LittleEndian.AppendUint64(data[:len(data)-8], uint64(len(branches)))
			for _, b := range branches {
				data, _ = binary.Append(data, binary.LittleEndian, []uint64{b.from, b.to, b.flags})
			}
			binary.LittleEndian.PutUint16(data[start+6:], uint16(len(data)-start))
		}
	}
	_, err = out.Write(data)
	if err := errors.Join(err, out.Close(), file.Close()); err != nil {
		w.t.Fatal(err)
	}
	return name
}

// callchain is what frame pointers would give.
func (w *walker) callchain() abi.Words {
	chain := []uint64{abi.ContextUser, w.at}
	for _, call := range w.calls {
		chain = append(chain, w.code[call.from].next)
	}
	return abi.EncodeWords(abi.Native, nil, chain)
}

// writeBranches writes what record -b would, with callchains if more says so.
func (w *walker) writeBranches(name string, samples int, slowest uint64, more abi.SampleType) string {
	attr := abi.Attr{SampleType: abi.SampleBranchStack | more, BranchSampleType: abi.BranchAny | abi.BranchUser}
	return w.write(name, attr, samples, func(s *abi.Sample) []walkedBranch {
		w.advance(200+w.random.IntN(50), slowest)
		s.IP, s.Callchain = w.at, w.callchain()
		return w.branches
	})
}

// writeCallStacks writes what record --call-graph lbr would.
func (w *walker) writeCallStacks(name string, samples int) string {
	attr := abi.Attr{SampleType: abi.SampleBranchStack | abi.SampleCallchain, BranchSampleType: abi.BranchCallStack | abi.BranchUser}
	return w.write(name, attr, samples, func(s *abi.Sample) []walkedBranch {
		w.advance(200+w.random.IntN(50), 1)
		s.IP, s.Callchain = w.at, abi.EncodeWords(abi.Native, nil, []uint64{abi.ContextUser, w.at})
		return w.calls
	})
}

// writeAccesses writes what perf mem record would, with data sources that sources makes.
func (w *walker) writeAccesses(name string, samples int, source func() uint64) string {
	attr := abi.Attr{SampleType: abi.SampleAddr | abi.SampleWeightStruct | abi.SampleDataSrc | abi.SamplePhysAddr | abi.SampleDataPageSize}
	return w.write(name, attr, samples, func(s *abi.Sample) []walkedBranch {
		w.advance(7, 1)
		s.IP, s.DataSrc = w.at, source()
		s.Addr = []uint64{w.symbols["counter"], w.symbols["table"] + 8*w.random.Uint64N(20), 0x7f0000001008}[w.random.IntN(3)]
		s.Weight, s.Weight2, s.Weight3 = 30*w.random.Uint64N(4), uint16(w.random.IntN(3)), uint16(w.random.IntN(2))
		s.PhysAddr, s.DataPageSize = s.Addr&0xfff|0x5000, 4096<<(9*w.random.IntN(2))
		return nil
	})
}
