package perfdata

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// directoryIndex is the file with the header, in a directory that perf made. With --threads, most records are in
// further files, data.0, data.1 and so on, which have no header.
const directoryIndex = "data"

func (r *Reader) findParts() error {
	for {
		part := r.stats.Name + "." + strconv.Itoa(len(r.parts))
		if info, err := os.Stat(part); err != nil || !info.Mode().IsRegular() {
			break
		}
		r.parts = append(r.parts, part)
	}
	if len(r.parts) == 0 {
		return fmt.Errorf("%s is only the index of a recording made with 'perf record --threads'; name its directory with -i", r.stats.Name)
	}
	// A gap in the numbers would silently lose every file after it.
	entries, err := os.ReadDir(filepath.Dir(r.stats.Name))
	for _, entry := range entries {
		var number int
		if _, err := fmt.Sscanf(entry.Name(), directoryIndex+".%d", &number); err == nil && number > len(r.parts) {
			return fmt.Errorf("%s.%d is missing; copy the whole directory again", r.stats.Name, len(r.parts))
		}
	}
	return err
}

// openPart moves on to the next file of a directory. Each has a zstd stream of its own.
func (r *Reader) openPart() error {
	file, err := os.Open(r.parts[0])
	if err != nil {
		return err
	}
	defer file.Close()
	if r.inflater != nil {
		_ = r.inflater.stop() // never fails
	}
	r.parts, r.inflater, r.mapping, r.input = r.parts[1:], nil, nil, window{}
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	return r.mapFile(file, info.Size())
}
