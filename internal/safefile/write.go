package safefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Nameless creates a temporary file that goes with its last descriptor, however the process ends.
func Nameless(prefix string) (*os.File, error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// WriteWhole creates or replaces an owner-only file, which appears only when it is complete.
// Until then its name starts with draftPrefix.
func WriteWhole(path, draftPrefix string, write func(*os.File) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), draftPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
