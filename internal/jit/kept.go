package jit

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A recording's copies are in one folder for each process, named "PID-TIME" after its first mapping of generated code.
const (
	KeptMap  = "perf.map"
	KeptDump = "jit.dump"
	// RejectedSuffix marks a file that holds, in place of a copy, the reason why none was made.
	RejectedSuffix = ".rejected"

	keptFolder = "%d-%d"
)

// MapName is the name of a process's perf map in its own /tmp.
func MapName(pid int32) string { return fmt.Sprintf("perf-%d.map", pid) }

// IsDump reports whether a mapped path is a jitdump, which a runtime maps so that the recording names it.
func IsDump(mapped string) bool {
	name := path.Base(mapped)
	return strings.HasPrefix(name, "jit-") && strings.HasSuffix(name, ".dump")
}

// KeptFolderName names the folder of a process whose first mapping of generated code was made at a time.
func KeptFolderName(pid int32, time uint64) string { return fmt.Sprintf(keptFolder, pid, time) }

// KeptFolder returns the folder of the copies for a process that started at a time of the recording, or "".
func KeptFolder(dir string, pid int32, born uint64) string {
	entries, _ := os.ReadDir(dir)
	var (
		folder   string
		earliest uint64
	)
	for _, entry := range entries {
		var (
			owner int32
			time  uint64
		)
		_, err := fmt.Sscanf(entry.Name(), keptFolder, &owner, &time)
		if err == nil && owner == pid && time >= born && (folder == "" || time < earliest) {
			folder, earliest = filepath.Join(dir, entry.Name()), time
		}
	}
	return folder
}
