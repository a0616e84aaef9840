package capture

import (
	"bytes"
	"math/bits"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// maxAsleepBytes bounds the stack dumps of the threads that are blocked when sampling begins.
const maxAsleepBytes = 64 << 20

// appendAsleep makes up a sample of Waits for a blocked thread, which the kernel would not sample until it blocks again.
// Unlike the kernel's, it is in user mode. It needs the right to debug the thread, but does not stop it.
func (s *Stream) appendAsleep(dst []byte, thread Thread) []byte {
	e := s.Waits()
	if !e.Attr.SampleType.Has(abi.SampleStackUser) || len(dst) > maxAsleepBytes {
		return dst
	}
	// proc_pid_syscall(5): the line ends in the stack pointer and the program counter, or is "running".
	before, _ := os.ReadFile(ProcPath(thread.Tid, "syscall"))
	fields := strings.Fields(string(before))
	if len(fields) < 3 {
		return dst
	}
	sp, _ := strconv.ParseUint(fields[len(fields)-2], 0, 64)
	pc, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64)

	const restOfSample = 512
	dump := make([]byte, min(e.Attr.SampleStackUser, MaxStackDump-restOfSample))
	local := unix.Iovec{Base: &dump[0]}
	local.SetLen(len(dump))
	size, err := unix.ProcessVMReadv(thread.Tid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(sp), Len: len(dump)}}, 0)
	if after, _ := os.ReadFile(ProcPath(thread.Tid, "syscall")); err != nil || !bytes.Equal(before, after) {
		return dst
	}

	// The other registers are not to be had, so a frame that needs one ends the stack as truncated.
	values, spAt := make([]uint64, bits.OnesCount64(e.Attr.SampleRegsUser)), 7
	if runtime.GOARCH == "arm64" {
		spAt = 31
	}
	values[spAt], values[spAt+1] = sp, pc
	sample := abi.Sample{Misc: abi.Misc(abi.ModeUser), IP: pc}
	sample.Origin = abi.Origin{Pid: int32(thread.Pid), Tid: int32(thread.Tid), Time: s.Now(), ID: e.IDs[0]}
	sample.UserStack, sample.UserRegs = dump[:size], abi.Registers{ABI: abi.Regs64, Values: abi.EncodeWords(abi.Native, nil, values)}
	if sp|pc < 1<<32 {
		sample.UserRegs.ABI = abi.Regs32
	}
	return e.Layout.AppendSample(dst, &sample)
}
