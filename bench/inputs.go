package main

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed workloads
var workloads embed.FS

// input is a recording of real programs that we did not write. It names this machine's binaries, so it is made here.
type input struct {
	command, options string
	tracepoints      string // recorded in place of the clock
	piped, byPerfx   bool
	fixed            bool // the scale does not apply
}

func (s *session) input(name string) input {
	return map[string]input{
		"flat":   {command: "seq 6000000 | sort -R --random-source=/usr/bin/sort | gzip | gzip -d | xz -1", options: "-F 25000"},
		"fp":     {command: `cache=$(mktemp -d); GOCACHE=$cache CGO_ENABLED=0 go build net/http; rm -rf "$cache"`, options: "-F 10000 -g"},
		"dwarf":  {command: "g++ -O2 -c heavy.cc -o /dev/null", options: "-F 4000 --call-graph dwarf"},
		"inline": {command: s.python + " work.py 200", options: "-F 4000 --call-graph dwarf"},
		"small":  {command: s.python + " work.py 10", options: "-F 4000 -g", fixed: true},
		"trace": {
			command: `for _ in $(seq 45); do (cd /usr/include; cat [a-z]*.h | gzip -1 | wc -c; ls -l . linux) >/dev/null; done`,
			tracepoints: "sched:sched_switch,sched:sched_wak*,sched:sched_process_*,kmem:kmalloc,kmem:kfree,kmem:kmem_cache_*,kmem:mm_page_alloc," +
				"syscalls:sys_*_read,syscalls:sys_*_write,syscalls:sys_*_openat,syscalls:sys_*_statx,syscalls:sys_*_mmap",
		},
	}[name]
}

func (s *session) prepareInputs() (err error) {
	if s.inputs == "" {
		if s.inputs, err = os.UserCacheDir(); err != nil {
			return err
		}
		s.inputs = filepath.Join(s.inputs, "perfx-bench")
	}
	if s.scale > 1 {
		s.inputs = filepath.Join(s.inputs, fmt.Sprint("scale-", s.scale))
	}
	if s.inputs, err = filepath.Abs(s.inputs); err != nil {
		return err
	}
	if err := os.MkdirAll(s.inputs, 0o700); err != nil {
		return err
	}
	sources, err := fs.Sub(workloads, "workloads")
	if err != nil {
		return err
	}
	return os.CopyFS(s.scratch, sources)
}

// recording returns the path of an input, which it makes unless an earlier run did.
func (s *session) recording(name string) (string, error) {
	if strings.Contains(name, "/") {
		return corpusFile(name)
	}
	path := filepath.Join(s.inputs, strings.ReplaceAll(name, " ", "-")+".data")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	in, rounds, recorder := s.input(name), s.scale, slices.Concat(s.perfs, []tool{s.perfx})[0]
	rings := ringOptions()
	if in.command == "" {
		in = s.wideInput(name)
		if err := in.findProgram(); err != nil {
			return "", err
		}
		if !strings.HasSuffix(in.options, "dwarf") {
			rings = nil // as most users record
		}
	}
	if in.byPerfx {
		recorder = s.perfx
	}
	if in.fixed {
		rounds = 1
	}
	if in.tracepoints != "" && os.Geteuid() != 0 {
		return "", fmt.Errorf("%w: recording tracepoints takes root", errUnsupported)
	}
	log.Printf("recording %s", path)
	draft := path + ".part"
	output := draft
	if in.piped {
		output = "-"
	}
	cmd := exec.Command(recorder.path, slices.Concat(
		strings.Fields("record -q -N -e "+cmp.Or(in.tracepoints, "cpu-clock")+" "+in.options), rings,
		[]string{"-o", output, "--", "sh", "-ec", fmt.Sprintf("for _ in $(seq %d); do %s; done", rounds, in.command)})...)
	cmd.Dir, cmd.Stderr = s.scratch, os.Stderr
	if in.piped {
		file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return "", err
		}
		defer file.Close()
		cmd.Stdout = file
	}
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("recording %q: %w", in.command, err)
	}
	return path, os.Rename(draft, path)
}

// ringOptions asks for rings that lose no stack dumps, which only root may lock in memory.
func ringOptions() []string {
	if os.Geteuid() == 0 {
		return []string{"-m", "4096"}
	}
	return nil
}
