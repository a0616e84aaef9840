package capture

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
)

// bpfProgramInfo mirrors the start of struct bpf_prog_info. Its pointers are 64 bits wide, as ours are.
type bpfProgramInfo struct {
	_                         [2]uint32
	tag                       [8]byte
	_                         [48]byte
	name                      [16]byte
	_                         [24]byte
	addressCount, lengthCount uint32
	addresses                 *uint64
	lengths                   *uint32
}

// maxBPFFunctions is the verifier's BPF_MAX_SUBPROGS.
const maxBPFFunctions = 256

// bpf passes a member of union bpf_attr to the kernel.
func bpf[T any](command uintptr, attr *T) (int, bool) {
	result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	return int(result), errno == 0
}

// BPFFunctions lists the machine code of the BPF programs that are loaded now. Only root sees any.
func BPFFunctions() (functions []abi.Ksymbol) {
	type byID struct{ id, next, flags uint32 }
	for query := (byID{}); ; query.id = query.next {
		if _, ok := bpf(unix.BPF_PROG_GET_NEXT_ID, &query); !ok {
			return functions
		}
		if fd, ok := bpf(unix.BPF_PROG_GET_FD_BY_ID, &byID{id: query.next}); ok {
			functions = appendBPFFunctions(functions, fd)
			_ = unix.Close(fd)
		}
	}
}

func appendBPFFunctions(dst []abi.Ksymbol, fd int) []abi.Ksymbol {
	addresses, lengths := new([maxBPFFunctions]uint64), new([maxBPFFunctions]uint32)
	info := &bpfProgramInfo{addressCount: maxBPFFunctions, lengthCount: maxBPFFunctions, addresses: &addresses[0], lengths: &lengths[0]}
	if _, ok := bpf(unix.BPF_OBJ_GET_INFO_BY_FD, &struct {
		fd, size uint32
		info     *bpfProgramInfo
	}{uint32(fd), uint32(unsafe.Sizeof(*info)), info}); !ok {
		return dst
	}
	name := fmt.Sprintf("bpf_prog_%x", info.tag)
	if own := abi.CString(info.name[:]); own != "" {
		name += "_" + own
	}
	for i := range min(info.addressCount, info.lengthCount, maxBPFFunctions) {
		if addresses[i] != 0 && lengths[i] != 0 {
			dst = append(dst, abi.Ksymbol{Addr: addresses[i], Len: lengths[i], Type: abi.KsymbolBPF, Name: name})
		}
	}
	return dst
}
