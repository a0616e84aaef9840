package perfdata

import (
	"io"
	"os"
	"path/filepath"
	"slices"
)

// IsRecording reports whether a path is a regular file that starts as a recording does, or a directory that perf
// recorded into. It returns the error of a file that cannot be read.
func IsRecording(path string) (bool, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, directoryIndex)
		if info, err = os.Stat(path); err != nil {
			return false, nil
		}
	}
	if err != nil || !info.Mode().IsRegular() {
		return false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
	return slices.Contains([]string{magic, magicSwapped, magicOld}, string(start)), err
}
