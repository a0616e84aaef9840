package capture

import (
	"encoding/binary"
	"iter"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// bpf passes a member of union bpf_attr to the kernel.
func bpf[T any](command uintptr, attr *T) (int, bool) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	return int(result), errno == 0
}

type bpfByID struct{ id, next, _ uint32 }

// bpfInfo asks about an open object. The kernel's pointers are 64 bits wide, as ours are.
func bpfInfo[T any](fd int, info *T) bool {
	_, ok := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &struct {
		fd, size uint32
		info     *T
	}{uint32(fd), uint32(unsafe.Sizeof(*info)), info})
	return ok
}

// BPFProgramIDs visits the programs that are loaded now. Only root sees any.
func BPFProgramIDs() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for query := (bpfByID{}); ; query.id = query.next {
			if _, ok := bpf(unix.BPF_PROG_GET_NEXT_ID, &query); !ok || !yield(query.next) {
				return
			}
		}
	}
}

// bpfArray is where struct bpf_prog_info describes one of its arrays.
type bpfArray struct {
	bit, pointerAt, countAt int
	strideAt, stride        int // one of them is zero
}

// ReadBPFProgram copies a program's machine code, and what ties it to addresses, names and lines.
func ReadBPFProgram(id uint32) (program abi.BPFProgram, ok bool) {
	fd, ok := bpf(unix.BPF_PROG_GET_FD_BY_ID, &bpfByID{id: id})
	if !ok {
		return program, false
	}
	defer unix.Close(fd)
	var sizes, info [abi.BPFInfoSize]byte
	if !bpfInfo(fd, &sizes) {
		return program, false
	}
	arrays := [...]bpfArray{
		{0, abi.BPFInfoCode, abi.BPFInfoCodeSize, 0, 1},
		{3, abi.BPFInfoAddresses, abi.BPFInfoFunctionCount, 0, 8},
		{4, abi.BPFInfoSizes, abi.BPFInfoSizeCount, 0, 4},
		{5, abi.BPFInfoTypes, abi.BPFInfoTypeCount, abi.BPFInfoTypeStride, 0},
		{6, abi.BPFInfoLines, abi.BPFInfoLineCount, abi.BPFInfoLineStride, 0},
		{7, abi.BPFInfoLineAddresses, abi.BPFInfoLineAddressCount, abi.BPFInfoLineAddressStride, 0},
		{8, abi.BPFInfoTags, abi.BPFInfoTagCount, 0, 8},
	}
	var starts [len(arrays) + 1]uint64
	for i, a := range arrays {
		if a.strideAt != 0 {
			a.stride = int(abi.Native.Uint32(sizes[a.strideAt:]))
			copy(info[a.strideAt:][:4], sizes[a.strideAt:])
		}
		copy(info[a.countAt:][:4], sizes[a.countAt:])
		starts[i+1] = starts[i] + (uint64(abi.Native.Uint32(sizes[a.countAt:]))*uint64(a.stride)+7)&^7
	}
	// The kernel wants addresses as integers, which Go does not keep up to date: hence the pin.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	program.Data = make([]byte, max(starts[len(arrays)], 8))
	pinner.Pin(&program.Data[0])
	for i, a := range arrays {
		binary.NativeEndian.PutUint64(info[a.pointerAt:], uint64(uintptr(unsafe.Pointer(&program.Data[0])))+starts[i])
	}
	if !bpfInfo(fd, &info) {
		return program, false
	}
	for i, a := range arrays {
		if abi.Native.Uint64(info[a.pointerAt:]) == 0 { // hidden by kernel.kptr_restrict
			binary.NativeEndian.PutUint32(info[a.countAt:], 0)
			continue
		}
		binary.NativeEndian.PutUint64(info[a.pointerAt:], starts[i])
		program.Arrays |= 1 << a.bit
	}
	program.Info = info[:]
	return program, true
}

// ReadBTF copies the type information and the source lines that programs were loaded with, or returns nil.
func ReadBTF(id uint32) []byte {
	fd, ok := bpf(unix.BPF_BTF_GET_FD_BY_ID, &bpfByID{id: id})
	if !ok {
		return nil
	}
	defer unix.Close(fd)
	var info struct { // the start of struct bpf_btf_info
		data     *byte
		size, id uint32
	}
	if !bpfInfo(fd, &info) || info.size == 0 {
		return nil
	}
	data := make([]byte, info.size)
	if info.data = &data[0]; !bpfInfo(fd, &info) {
		return nil
	}
	return data
}
