package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const mainPackage = "github.com/perfx/perfx/cmd/perfx"

// buildDir holds the binaries for the life of Main.
var buildDir string

var (
	plainBinary = sync.OnceValues(func() (string, error) { return build("plain", "CGO_ENABLED=0") })
	raceBinary  = sync.OnceValues(func() (string, error) { return build("race", "CGO_ENABLED=1", "-race", "-pgo=off") })
)

// Main is the TestMain of a package that runs the perfx binary.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "perfx-bin-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		panic(err)
	}
	buildDir = dir
	defer os.RemoveAll(dir)
	m.Run()
}

// Binary returns perfx as users get it, built once and open to every user.
func Binary(t testing.TB) string {
	t.Helper()
	return built(t, plainBinary)
}

// RaceBinary returns perfx built with the race detector.
func RaceBinary(t testing.TB) string {
	t.Helper()
	Tool(t, "gcc")
	return built(t, raceBinary)
}

func built(t testing.TB, binary func() (string, error)) string {
	t.Helper()
	if buildDir == "" {
		t.Fatal("this package's TestMain must call testenv.Main")
	}
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(name, env string, flags ...string) (string, error) {
	path := filepath.Join(buildDir, name, "perfx")
	cmd := exec.Command("go", append(append([]string{"build"}, flags...), "-o", path, mainPackage)...)
	cmd.Env = append(os.Environ(), env)
	if text, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building perfx: %w\n%s", err, text)
	}
	return path, nil
}
