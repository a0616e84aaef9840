package dump

import (
	"fmt"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/view/header"
)

func (d *dumper) sample(e *perfdata.Event, s *abi.Sample) {
	d.printf("(IP, %#x): %d/%d: %s period: %d addr: %s", s.Misc, s.Pid, s.Tid, header.Hex(s.IP), s.Period, header.Hex(s.Addr))
	has := e.Attr.SampleType.Has
	if has(abi.SampleCallchain) {
		d.callchain(s.Callchain)
	}
	if has(abi.SampleBranchStack) {
		d.branches(&s.Branches)
	}
	if has(abi.SampleRegsUser) {
		d.registers("user", &s.UserRegs)
	}
	if has(abi.SampleRegsIntr) {
		d.registers("intr", &s.IntrRegs)
	}
	for _, field := range []struct {
		kind   abi.SampleType
		format string
		value  uint64
	}{
		{abi.SampleRaw, "... raw: size %d", uint64(len(s.Raw))},
		{abi.SampleStackUser, "... ustack: size %d", uint64(len(s.UserStack))},
		{abi.SampleWeight, "... weight: %d", s.Weight},
		{abi.SampleWeightStruct, fmt.Sprintf("... weight: %%d,%#x,%#x", s.Weight2, s.Weight3), s.Weight},
		{abi.SampleDataSrc, " . data_src: %#x", s.DataSrc},
		{abi.SamplePhysAddr, " .. phys_addr: %#x", s.PhysAddr},
		{abi.SampleDataPageSize, " .. data page size: %d", s.DataPageSize},
		{abi.SampleCodePageSize, " .. code page size: %d", s.CodePageSize},
		{abi.SampleTransaction, "... transaction: %x", s.Transaction},
		{abi.SampleCgroup, "... cgroup: %d", s.Cgroup},
		{abi.SampleAux, "... aux: size %d", uint64(len(s.Aux))},
	} {
		if has(field.kind) {
			d.printf("\n"+field.format, field.value)
		}
	}
	if has(abi.SampleRead) {
		d.printf("\n... sample_read:")
		d.counters(e.Attr.ReadFormat, &s.Read)
	}
}

func (d *dumper) callchain(chain abi.Words) {
	d.printf("\n... FP chain: nr:%d", chain.Len())
	for i := range chain.Len() {
		d.printf("\n..... %2d: %016x", i, chain.At(i))
		if name := contextName(chain.At(i)); name != "" {
			d.printf(" (PERF_CONTEXT_%s)", name)
		}
	}
}

func contextName(marker uint64) string {
	switch marker {
	case abi.ContextUserDeferred:
		return "USER_DEFERRED"
	case abi.ContextGuest:
		return "GUEST"
	}
	return header.Word(" KERNEL USER HV GUEST_KERNEL GUEST_USER", int(abi.ContextMode(marker)), "")
}

func (d *dumper) branches(branches *abi.Branches) {
	d.printf("\n... branch stack: nr:%d", branches.Len())
	for i := range branches.Len() {
		b := branches.At(i)
		d.printf("\n..... %2d: %016x -> %016x %d cycles %s%s%s%s 0 %s %s", i, b.From, b.To, b.Cycles,
			choose(b.Mispredicted, "M", " "), choose(b.Predicted, "P", " "), choose(b.Aborted, "A", " "), choose(b.InTx, "T", " "),
			b.Kind(), strings.TrimPrefix(b.SpeculationName(), "-"))
	}
}

func (d *dumper) registers(kind string, registers *abi.Registers) {
	d.printf("\n... %s regs: mask %#x ABI %s", kind, registers.Mask, header.Word("none 32-bit 64-bit", int(registers.ABI), "unknown"))
	for number := range 64 {
		if value, ok := registers.Get(number); ok {
			d.printf("\n.... %-5s 0x%016x", RegisterName(d.Arch, number), value)
		}
	}
}

// RegisterName names a register of an architecture's perf_regs.h. Arch is as uname gives it.
func RegisterName(arch string, number int) string {
	unnamed := fmt.Sprint("r", number)
	switch arch {
	case "x86_64", "i386", "i686":
		return header.Word("AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15", number, unnamed)
	case "aarch64", "arm64":
		return choose(number < 30, fmt.Sprint("x", number), header.Word("lr sp pc", number-30, choose(number == 46, "vg", unnamed)))
	case "s390x":
		return choose(number < 32, fmt.Sprint(choose(number < 16, "R", "FP"), number%16), header.Word("MASK PC", number-32, unnamed))
	}
	return unnamed
}

func (d *dumper) counters(format abi.ReadFormat, read *abi.Counters) {
	if format&abi.ReadTimeEnabled != 0 {
		d.printf("\n...... time enabled %016x", read.TimeEnabled)
	}
	if format&abi.ReadTimeRunning != 0 {
		d.printf("\n...... time running %016x", read.TimeRunning)
	}
	if format&abi.ReadGroup != 0 {
		d.printf("\n.... group nr %d", read.Len())
	}
	for i := range read.Len() {
		counter := read.At(i)
		if d.printf("\n..... id %016x, value %016x", counter.ID, counter.Value); format&abi.ReadLost != 0 {
			d.printf(", lost %d", counter.Lost)
		}
	}
}
