package recorder

import (
	"bytes"
	"debug/elf"
	"os"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/object"
)

// keepVDSO32 returns the build id of the vDSO of 32-bit processes, through which they make every system call.
// It can only be read from one of them, so the result is empty until one has lived long enough.
func (k *keeper) keepVDSO32(m *abi.Mmap) []byte {
	if k.vdso32ID != nil {
		return k.vdso32ID
	}
	memory, err := os.Open(capture.ProcPath(int(m.Tid), "mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	image := make([]byte, m.Len)
	if _, err := memory.ReadAt(image, int64(m.Start)); err != nil {
		return nil
	}
	vdso, err := object.Parse(image)
	if err != nil || vdso.Class != elf.ELFCLASS32 || vdso.BuildID == nil {
		return nil
	}
	id := locate.Identify(vdso)
	k.mapped.add(id, vdso)
	if k.vdso32ID = []byte(id); k.cache.Dir != "" {
		k.fail(m.Path, k.cache.Add(m.Path, id, locate.PartVDSO, bytes.NewReader(image)))
	}
	return k.vdso32ID
}
