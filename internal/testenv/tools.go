// Package testenv gives tests the real perfx binary, the tools they compare it with, and programs to profile.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test for want of something that CI installs. In CI it fails instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must provide %s", what)
	}
	t.Skipf("needs %s", what)
}

// Tool returns the path of a program on PATH. Perf 6.1 is "perf" and perf 7.3 is "perf-new".
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}

// Corpus returns a path inside the folder of other machines' recordings.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	root := os.Getenv("PERFX_CORPUS")
	if root == "" {
		Missing(t, "PERFX_CORPUS, a folder of recordings from other machines")
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// Root skips the test unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}
