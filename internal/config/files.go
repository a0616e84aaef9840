package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/perfx/perfx/internal/safefile"
)

// SystemPath is the file for all users.
const SystemPath = "/etc/perfconfig"

// UserPath returns the user's own file, or "" for a user with no home.
func UserPath() string {
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".perfconfig")
	}
	return ""
}

// WritePath returns the file that a setting goes to, unless the user names one.
func WritePath() string { return cmp.Or(os.Getenv("PERF_CONFIG"), UserPath()) }

// Paths returns the files to read, in the order in which they override each other.
func Paths() (paths []string) {
	if only := os.Getenv("PERF_CONFIG"); only != "" {
		return []string{only}
	}
	for _, file := range [...]struct{ path, veto string }{{SystemPath, "PERF_CONFIG_NOSYSTEM"}, {UserPath(), "PERF_CONFIG_NOGLOBAL"}} {
		if vetoed, _ := Bool(os.Getenv(file.veto)); !vetoed && file.path != "" {
			paths = append(paths, file.path)
		}
	}
	return paths
}

// Settings is the last word on each key, in the order of their first.
type Settings struct {
	Entries  []Entry
	Warnings []string // of files that were passed over

	index map[string]int
}

// Get returns a key's entry, or nil.
func (s *Settings) Get(key string) *Entry {
	if at, ok := s.index[key]; ok {
		return &s.Entries[at]
	}
	return nil
}

// A file can name programs to run and directories to write to, and under sudo HOME may still be another user's.
var errForeign = errors.New("it belongs to another user")

// Load reads files, which need not exist.
func Load(paths ...string) (*Settings, error) {
	s := &Settings{index: map[string]int{}}
	for _, path := range paths {
		d, _, err := read(path)
		if errors.Is(err, errForeign) || errors.Is(err, fs.ErrPermission) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s is not used: %v", path, errors.Unwrap(err)))
			continue
		} else if err != nil {
			return nil, err
		}
		for _, entry := range d.entries {
			if earlier := s.Get(entry.Key); earlier != nil {
				*earlier = entry
			} else {
				s.index[entry.Key], s.Entries = len(s.Entries), append(s.Entries, entry)
			}
		}
	}
	return s, nil
}

// read takes a file that is not there, or that the user may not even look for, as empty. Its info is then nil.
func read(path string) (*document, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return &document{}, nil, nil
	}
	if owner := safefile.Owner(info); owner != 0 && owner != os.Geteuid() && info.Mode()&fs.ModeDevice == 0 {
		return nil, nil, fmt.Errorf("%s: %w", path, errForeign)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, nil, err
	}
	d, err := parse(path, string(text))
	return d, info, err
}

// Set changes some keys of a file, all or none, and leaves the rest of it as it is. A new file gets a mode.
func Set(path string, mode fs.FileMode, entries []Entry) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s is a link to a file that does not exist; create that file, or remove the link", path)
	}
	// The file itself is replaced, so two writers meet at its directory.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX) // some file systems have no locks
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so nothing can be set in it; unset PERF_CONFIG, or add --user", path)
	}
	d, info, err := read(path)
	for i := 0; err == nil && i < len(entries); i++ {
		d, err = parse(path, d.with(entries[i].Key, entries[i].Value))
	}
	if err != nil {
		return err
	}
	if info != nil {
		mode = info.Mode().Perm()
	}
	return replace(path, mode, d.text)
}

func replace(path string, mode fs.FileMode, text string) error {
	err := safefile.WriteWhole(path, ".perfconfig-", func(draft *os.File) error {
		_, err := draft.WriteString(text)
		return errors.Join(err, draft.Chmod(mode), draft.Sync())
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok { // without the draft's name
		return fmt.Errorf("cannot write %s: %w", path, errno)
	}
	return err
}
