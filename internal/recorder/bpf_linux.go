package recorder

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
)

// maxBPFBytes bounds the copies of BPF programs. Past it they are named, but cannot be annotated.
const maxBPFBytes = 128 << 20

// bpfKeeper copies BPF programs while they are loaded, since no file holds their code.
// The recording gets only those that were sampled. It is safe for concurrent use.
type bpfKeeper struct {
	earlier func() []perfdata.BPFFunction // of the programs that the kernel will not announce

	mutex    sync.Mutex
	seen     map[uint32]bool
	programs []abi.BPFProgram
	btfs     map[uint32][]byte
	size     int
	sampled  map[uint64]struct{} // addresses in the kernel
}

func newBPFKeeper() *bpfKeeper {
	b := &bpfKeeper{seen: map[uint32]bool{}, btfs: map[uint32][]byte{}, sampled: map[uint64]struct{}{}}
	b.earlier = sync.OnceValue(b.copyNew)
	return b
}

// copyNew copies the programs that it has not seen yet, and returns their functions.
func (b *bpfKeeper) copyNew() (functions []perfdata.BPFFunction) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for id := range capture.BPFProgramIDs() {
		if b.seen[id] {
			continue
		}
		program, ok := capture.ReadBPFProgram(id)
		if b.seen[id] = true; !ok {
			continue
		}
		if functions = append(functions, functionsOf(program)...); b.size > maxBPFBytes {
			continue
		}
		b.programs, b.size = append(b.programs, program), b.size+len(program.Data)
		if btf := btfOf(program); btf != 0 && b.btfs[btf] == nil {
			b.btfs[btf] = capture.ReadBTF(btf)
			b.size += len(b.btfs[btf])
		}
	}
	return functions
}

func btfOf(program abi.BPFProgram) uint32 { return abi.Native.Uint32(program.Info[abi.BPFInfoBTF:]) }

func functionsOf(program abi.BPFProgram) []perfdata.BPFFunction {
	h := perfdata.Header{Order: abi.Native}
	h.BPFPrograms = []perfdata.BPFProgram{perfdata.BPFProgram(program)}
	return h.BPFCode()[0].Functions
}

// observe copies what a batch says was loaded, and notes what it sampled.
func (b *bpfKeeper) observe(batch *capture.Batch, stream *capture.Stream) {
	b.earlier()
	for header := range capture.Records(batch.Sideband) {
		if header.Type == abi.RecordKsymbol {
			b.copyNew()
			break
		}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.programs) == 0 {
		return
	}
	var sample abi.Sample
	for header, record := range capture.Records(batch.Samples) {
		if header.Type == abi.RecordSample && header.Misc.Mode() == abi.ModeKernel && stream.SampleLayout(record).DecodeSample(record, &sample) {
			b.sampled[sample.IP] = struct{}{}
		}
	}
}

// sampledPrograms returns the two features of a header, and at least their size.
func (b *bpfKeeper) sampledPrograms() (programs []perfdata.BPFProgram, btfs []perfdata.BTF, size int) {
	const overhead = 64
	b.mutex.Lock()
	defer b.mutex.Unlock()
	addresses, unstored := slices.Sorted(maps.Keys(b.sampled)), maps.Clone(b.btfs)
	wasSampled := func(f perfdata.BPFFunction) bool {
		at, _ := slices.BinarySearch(addresses, f.Address)
		return at < len(addresses) && addresses[at]-f.Address < uint64(f.Size)
	}
	for _, program := range b.programs {
		if !slices.ContainsFunc(functionsOf(program), wasSampled) {
			continue
		}
		programs, size = append(programs, perfdata.BPFProgram(program)), size+overhead+len(program.Info)+len(program.Data)
		if id := btfOf(program); unstored[id] != nil {
			btfs, size = append(btfs, perfdata.BTF{ID: id, Data: b.btfs[id]}), size+overhead+len(b.btfs[id])
			delete(unstored, id)
		}
	}
	return programs, btfs, size
}

// nameBPFCode gives each function the name that kallsyms has for it, where it has one: that one is not cut short.
func nameBPFCode(functions []perfdata.BPFFunction) (code []abi.Ksymbol) {
	if len(functions) == 0 {
		return nil
	}
	names := map[uint64]string{}
	for symbol := range locate.RunningSymbols() {
		if string(symbol.Module) == "bpf" {
			names[symbol.Address] = string(symbol.Name)
		}
	}
	for _, f := range functions {
		if f.Address != 0 && f.Size != 0 {
			code = append(code, abi.Ksymbol{Addr: f.Address, Len: f.Size, Type: abi.KsymbolBPF, Name: cmp.Or(names[f.Address], f.Name)})
		}
	}
	return code
}
