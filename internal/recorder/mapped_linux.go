package recorder

import (
	"os"
	"sync"

	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/parallel"
)

// maxMapped keeps well below vm.max_map_count. Later files are unwound from the cache or their own paths.
const maxMapped = 8192

// mappedFiles holds code from when the keeper reaches it, so that it can be unwound after its process or container has gone.
// The keeper adds while the unwinder gets. Adding to a nil one does nothing.
type mappedFiles struct {
	byID  sync.Map
	count int
}

func (m *mappedFiles) get(id string) *object.File {
	value, _ := m.byID.Load(id)
	file, _ := value.(*object.File)
	return file
}

// wants reports whether add would keep a file with this identity.
func (m *mappedFiles) wants(id string) bool {
	return m != nil && m.count < maxMapped && m.get(id) == nil
}

func (m *mappedFiles) add(id string, file *object.File) {
	if m.wants(id) {
		m.byID.Store(id, file)
		m.count++
	}
}

func (m *mappedFiles) addOpen(id string, open *os.File) {
	if !m.wants(id) {
		return
	}
	// The stacks that pass through a file which cannot be mapped say so.
	_ = parallel.Guard(func() error {
		file, err := object.Map(open)
		if err == nil {
			file.DropPages() // most libraries are never sampled
			m.add(id, file)
		}
		return err
	})
}
