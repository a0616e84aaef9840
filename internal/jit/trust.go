package jit

import (
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"
)

// clockSlack covers the coarse clocks that stamp files and the start of a process.
const clockSlack = 20 * time.Millisecond

// Check returns why a file cannot be what a process wrote, or nil. Neither format says which process it describes,
// beyond a pid that is reused, and anyone may write to /tmp. Root and the owners are trusted.
// A zero start is not compared.
func Check(info fs.FileInfo, start time.Time, owners ...uint32) error {
	if uid := Owner(info); uid != 0 && !slices.Contains(owners, uid) {
		return fmt.Errorf("it belongs to another user (uid %d)", uid)
	}
	if info.ModTime().Before(start.Add(-clockSlack)) {
		return fmt.Errorf("it is older than the process: last written %s", info.ModTime().Format(time.DateTime))
	}
	return nil
}

// Owner returns the uid of a file's owner.
func Owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
