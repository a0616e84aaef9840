package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestBuildIDCacheAddsListsRemovesAndPurges(t *testing.T) {
	s := testenv.New(t)
	program := symbolsSplit(s, "spin")
	first := symbolsID(t, program)
	symbolsRecord(s, "perfx", program)
	expectList := func(ids ...string) {
		t.Helper()
		list := s.Run("perfx", "buildid-cache", "-l").Stdout
		for _, id := range ids {
			wantSubstrings(t, list, id+" "+program+"\n")
		}
		if strings.Count(list, "\n") != len(ids) {
			t.Errorf("want %d entries, got:\n%s", len(ids), list)
		}
	}
	expectList()
	s.Run("perfx", "buildid-cache", "--add", "spin")

	s.Run("cp", symbolsSplit(s, "other", "-DHOT=impostor"), "spin")
	s.Run("rm", "spin.debug")
	symbolsExpect(t, s, "D hot_spot")
	for _, perf := range []string{"perf", "perf-new"} {
		wantSubstrings(t, s.Run(perf, "report", "--stdio").Stdout, "hot_spot")
	}
	_ = filepath.WalkDir(s.Path(".debug"), func(path string, entry fs.DirEntry, _ error) error {
		if info, _ := entry.Info(); entry.Type() != fs.ModeSymlink && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	})

	s.Run("perfx", "buildid-cache", "--add", "spin")
	expectList(first, symbolsID(t, program))
	s.Run("perfx", "buildid-cache", "--remove", "spin")
	expectList(first)
	s.Run("perfx", "buildid-cache", "--update", "spin")
	s.Run("perfx", "buildid-cache", "--purge", "spin")
	expectList()
	if left, _ := os.ReadDir(s.Path(".debug")); len(left) > 0 {
		t.Errorf("the purge left %v", left)
	}
	wantSubstrings(t, s.Try("perfx", "buildid-cache", "--purge", "spin").Stderr, "no copy of spin")
	wantSubstrings(t, s.Try("perfx", "buildid-cache", "--add", "perf.data").Stderr, "not an ELF file")

	s.Run("perfx", "--buildid-dir", "elsewhere", "buildid-cache", "-a", "spin")
	expectList()
	wantSubstrings(t, s.Run("perfx", "buildid-cache", "--buildid-dir", "elsewhere", "-Pv").Stderr, "removed "+symbolsID(t, program))
}

func TestBuildIDCacheKeepsSharedAndSplitDWARF(t *testing.T) {
	for flag, split := range map[string]string{
		"-g":            "cp spin twin; dwz -m shared -M shared spin twin",
		"-gsplit-dwarf": "llvm-dwp -e spin -o spin.dwp",
	} {
		s := testenv.New(t)
		testenv.Tool(t, "dwz")
		testenv.Tool(t, "llvm-dwp")
		program := s.Compile("spin", "gcc", symbolsSpin, "-O1", "-gdwarf-4", flag, "-Wl,--build-id", "-Dnoinline=always_inline", "-w")
		s.Run("sh", "-ec", split)
		s.Run("perfx", "record", "-qN", "--call-graph", "fp", "-e", "cpu-clock:u", "--", program)
		s.Run("perfx", "buildid-cache", "--add", "spin")
		s.Run("sh", "-ec", "rm -f spin* shared")
		wantSubstrings(t, s.Run("perfx", "script").Stdout, "hot_spot")
	}
}

func TestBuildIDCacheIsSafeWhenSeveralRunAtOnce(t *testing.T) {
	s := testenv.New(t)
	program := s.Compile("spin", "gcc", symbolsSpin, "-Wl,--build-id")
	s.Run("cp", "spin", "twin")
	id := symbolsID(t, program)
	race := func(options ...string) {
		var running []*exec.Cmd
		for i := range 18 {
			running = append(running, s.Start("perfx", "buildid-cache", options[i%len(options)]))
		}
		for _, cmd := range running {
			if err := cmd.Wait(); err != nil {
				t.Errorf("%v: %v", cmd.Args, err)
			}
		}
	}
	race("-aspin", "-atwin", "-P")
	race("-aspin", "-atwin", "-l")
	s.Run("cmp", "spin", s.Path(".debug/.build-id", id[:2], id[2:], "elf"))
	if files := s.Run("find", ".debug", "-type", "f").Stdout; strings.Count(files, "\n") != 1 {
		t.Errorf("want one copy, got:\n%s", files)
	}
}

func TestSymbolsComeFromDebuginfod(t *testing.T) {
	s := testenv.New(t)
	program := symbolsSplit(s, "spin")
	id := symbolsID(t, program)
	symbolsRecord(s, "perfx", program)
	s.Run("sh", "-ec", "mkdir served; mv spin spin.debug served")

	// debuginfod cannot be told an address, so it runs where loopback is the only interface.
	if s.Try("unshare", "-rn", "true").Status != 0 {
		testenv.Missing(t, "network namespaces")
	}
	testenv.Tool(t, "debuginfod")
	testenv.Tool(t, "ip")
	const script = `ip link set lo up
		debuginfod -p 8002 -d :memory: -c 1 -F served >server.log 2>&1 &
		trap "kill $!" EXIT
		export DEBUGINFOD_URLS=http://127.0.0.1:8002
		for part in executable debuginfo; do
			until DEBUGINFOD_CACHE_PATH=$(mktemp -dp .) debuginfod-find $part $2 >/dev/null 2>&1; do sleep 0.05; done
		done
		"$1" report --stdio -v`
	wantSubstrings(t, s.Run("unshare", "-rn", "sh", "-ec", script, "sh", testenv.Binary(t), id).Stdout, " D [.] hot_spot")
	s.Run("cmp", "served/spin.debug", ".cache/debuginfod_client/"+id+"/debuginfo")
	s.Run("cmp", "served/spin", ".cache/debuginfod_client/"+id+"/executable")
}

func TestABadDebuginfodServerGivesAWarningAndNoName(t *testing.T) {
	s := testenv.New(t)
	symbolsRecord(s, "perfx", symbolsSplit(s, "spin"))
	impostor := symbolsSplit(s, "other", "-DHOT=impostor") + ".debug"
	s.Run("rm", "spin.debug")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch kind, _, _ := strings.Cut(r.URL.Path[1:], "/"); kind {
		case "wrong":
			http.ServeFile(w, r, impostor)
		case "huge":
			w.Header().Set("Content-Length", fmt.Sprint(int64(1)<<40))
		case "silent":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for kind, want := range map[string]string{"wrong": "is not the ELF file", "huge": "DEBUGINFOD_MAXSIZE", "silent": "does not answer"} {
		s.Env = []string{"DEBUGINFOD_URLS=" + strings.Replace(server.URL, "//", "//user:secret@", 1) + "/" + kind}
		if kind == "silent" {
			s.Env = append(s.Env, "DEBUGINFOD_TIMEOUT=1")
		}
		result := s.Run("perfx", "report", "--stdio")
		wantSubstrings(t, result.Stderr, want)
		if text := result.Stdout + result.Stderr; strings.Contains(text, "impostor") || strings.Contains(text, "secret") {
			t.Errorf("%s:\n%s", kind, text)
		}
	}

	s.Env = []string{"DEBUGINFOD_URLS=" + server.URL + "/empty"}
	wantSubstrings(t, s.Run("perfx", "symbols").Stdout, "debuginfod: no server has it")
	requests.Store(0)
	s.Run("perfx", "symbols")
	if requests.Load() != 0 {
		t.Errorf("a miss was not remembered: %d more requests", requests.Load())
	}
}
