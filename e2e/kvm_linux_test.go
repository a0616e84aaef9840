package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/testenv"
)

// Not parallel: perf 6.1 records.
func TestKVMRecordHasPerfsFilesAndSides(t *testing.T) {
	box := recordBox{testenv.New(t), t}
	mountFakeGuest(box.Sandbox, "guests/10", "alpha")
	sides := func(program, options, file string) (excluded []abi.AttrFlags) {
		args := "kvm --guestmount guests " + options + " -N -e cpu-clock -e page-faults:G -e context-switches:H"
		if program != "perfx" {
			args += " --no-bpf-event"
		}
		box.Run(program, append(strings.Fields(args), "true")...)
		for _, e := range box.contents(file).header.Events[:3] {
			excluded = append(excluded, e.Attr.Flags&(abi.AttrExcludeHost|abi.AttrExcludeGuest))
		}
		box.Run("rm", file)
		return excluded
	}
	for _, c := range []struct{ peer, options, file string }{
		{"perf-new", "--guest record", "perf.data.guest"},
		{"perf-new", "--host --no-guest record", "perf.data.host"},
		{"perf", "--host --guest record", "perf.data.kvm"}, // perf 7.3 leaves the guests out of this one
		{"perf", "--host -o named record", "named"},
	} {
		if want, got := sides(c.peer, c.options, c.file), sides("perfx", c.options, c.file); !slices.Equal(got, want) {
			t.Errorf("%s: excluded %x, and %s has %x", c.options, got, c.peer, want)
		}
	}
}

func TestKVMRecordDescribesEachGuest(t *testing.T) {
	t.Parallel()
	box := testenv.Unprivileged(t)
	for _, dir := range []string{"10", "20", "1foo"} {
		mountFakeGuest(box, "guests/"+dir, "alpha")
	}
	box.Write("guests/20/proc/modules", []byte("not a list of modules\n"))
	wantText(t, box.Run("perfx", "kvm", "--guestmount", "guests", "record", "true").Stderr, `modules of guest 20 .*line 1`, `perf.data.guest`)
	want := []string{"10 [disk]", "10 [guest.kernel.kallsyms.10]_text", "20 [guest.kernel.kallsyms.20]_text"}
	for _, reader := range []string{"perfx", "perf"} {
		var got []string
		for _, line := range squeezedLines(box.Run(reader, "report", "-D", "-i", "perf.data.guest").Stdout) {
			if _, record, _ := strings.Cut(line, "PERF_RECORD_MMAP2 "); strings.Contains(record, "/0: [0xffffffff") && record[0] != '-' {
				pid, _, _ := strings.Cut(record, "/")
				got = append(got, pid+record[strings.LastIndex(record, " "):])
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s reads the guests' mappings as %q, want %q", reader, got, want)
		}
	}
}

func TestKVMTopShowsTheHostOnlyIfAsked(t *testing.T) {
	t.Parallel()
	box := testenv.New(t)
	mountFakeGuest(box, "guests/10", "alpha")
	box.Run("rm", "guests/10/proc/modules")
	box.Run("mkfifo", "go")
	for side, wantsHost := range map[string]bool{"--host": true, "--guest": false} {
		// The target spins from top's first line on, and top ends with it.
		const script = `sh -c 'read line <go; i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done' &
			"$@" -p $! | { read line; echo >go; cat; }`
		result := box.Run("bash", "-o", "pipefail", "-c", script, "bash", testenv.Binary(t), "kvm", side, "--guestmount", "guests", "top", "--stdio", "-d", "0.2")
		if wantText(t, result.Stderr, `modules of guest 10`); strings.Contains(result.Stdout, "[.]") != wantsHost {
			t.Errorf("%s:\n%s", side, result.Stdout)
		}
	}
}
