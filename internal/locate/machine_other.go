//go:build !linux

package locate

import (
	"io/fs"
	"time"

	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
)

// RunningVDSO fails: only Linux has one.
func RunningVDSO() (*object.File, error) { return nil, fs.ErrNotExist }

func followKallsyms(func()) (*kallsyms.List, error) { return nil, fs.ErrNotExist }

// No recording was made during this boot.
func bootTime() time.Time { return time.Now() }

func inodeChange(info fs.FileInfo) time.Time { return info.ModTime() }

func creation(string) time.Time { return time.Time{} }

func sameGeneration(string, uint64) bool { return true }

func processStart(int32) time.Time { return time.Time{} }

func processView(int32) (root string, ownPid int32) { return "", 0 }
