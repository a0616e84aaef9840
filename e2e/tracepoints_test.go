package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

// tracedWords returns a text's lines with single spaces, less blank lines, rules and tips.
func tracedWords(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); strings.Trim(line, "#. \n") != "" && !strings.HasPrefix(line, "# (") && !strings.HasPrefix(line, "# To display") {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

func tracedLines(s *testenv.Sandbox, program string, args ...string) []string {
	return tracedWords(s.Run(program, args...).Stdout)
}

// expectSameRows compares reports whose ties may be in another order.
func expectSameRows(t *testing.T, got, want []string) {
	t.Helper()
	// In a table with one row, perf cuts a text to the width of its title. Here that is the row of a program's path.
	isPath := func(line string) bool { return strings.Contains(line, "/op") }
	if ours, theirs := slices.IndexFunc(got, isPath), slices.IndexFunc(want, isPath); ours >= 0 && theirs >= 0 {
		wantText(t, got[ours], `/opt/demo/work (pid=)?\d+ (old_pid=)?\d+$`)
		want[theirs] = got[ours]
	}
	expectLines(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func TestLiveTracepointsEqualPerfs(t *testing.T) {
	t.Parallel()
	const events = "sched:sched_switch,sched:sched_wak*,sched:sched_process_*,kmem:kmalloc,kmem:kfree,kmem:kmem_cache_*,kmem:mm_page_alloc," +
		"kmem:mm_page_free,kmem:rss_stat,syscalls:sys_*_write,syscalls:sys_*_openat,syscalls:sys_*_mmap,raw_syscalls:*"
	for _, recorder := range []string{testenv.Binary(t) + " record", testenv.Tool(t, "perf-new") + " record --no-bpf-event"} {
		s := testenv.New(t)
		command := append(strings.Fields(recorder), "-o", "perf.data", "-N", "-m", "1024", "-e", events, "sh", "-c", "sleep 0.01; dd if=/dev/zero of=/dev/null bs=123 count=7")
		s.Run("unshare", inTracefs(t, command...)...)
		ours := tracedLines(s, "perfx", "script")
		expectLines(t, ours, tracedLines(s, "perf-new", "script")...)
		wantText(t, strings.Join(ours, "\n"), `prev_comm=sleep .* prev_state=S ==> `, `call_site=\w+\+0x\w+ .* gfp_flags=GFP_KERNEL`, `filename=/\S+/dd pid=`)
		expectLines(t, tracedLines(s, "perfx", "evlist", "--trace-fields"), tracedLines(s, "perf-new", "evlist", "--trace-fields")...)
		rows := tracedLines(s, "perfx", "report", "-q", "-F", "sample,sys_enter_write.count,sys_enter_write.fd")
		if !slices.Contains(rows, "7 0x0000007b 0x00000001") {
			t.Errorf("no row for dd's seven writes in %q", rows)
		}
	}
}

func TestTracepointWithStacksAndOtherEvents(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	s.Run("unshare", inTracefs(t, testenv.Binary(t), "record", "--call-graph", "fp", "-e", "sched:sched_process_exit,page-faults/period=1/", "/bin/true")...)
	wantText(t, s.Run("perfx", "script").Stdout, `sched_process_exit: comm=true pid=\d+ .*\n\tffff`)
	wantText(t, s.Run("perfx", "report", "--stdio").Stdout, `Command +Shared Object +Symbol`)
	wantText(t, s.Run("perfx", "report", "--stdio", "-s", "trace").Stdout, `100.00% +comm=true pid=(.*\n)+.*do_exit`, `100.00% +N/A`)
	wantText(t, s.Run("perfx", "diff", "-s", "trace", "perf.data", "perf.data").Stdout, `100.00% .*comm=true pid=`)
	wantText(t, s.Try("perfx", "report", "-s", "sched_process_exit.nothing").Stderr, `evlist --trace-fields`)
}

func TestForeignTracepointsEqualTheirOrigins(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	for _, origin := range []string{"s390x", "arm64"} {
		file := testenv.Corpus(t, origin, "tracepoint.data")
		truth := func(name string) []string { return tracedWords(string(readFile(t, testenv.Corpus(t, origin, name)))) }
		expectLines(t, tracedLines(s, "perfx", "script", "-i", file), truth("tracepoint.script.txt")...)
		expectSameRows(t, tracedLines(s, "perfx", "report", "--stdio", "-n", "-i", file), truth("tracepoint.report.txt"))
	}
}

func TestFieldKeysEqualPerfs(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	for _, options := range []string{
		"-s next_pid", "-s comm,order,gfp_flags", "-s prev_state,pfn --raw-trace", "--raw-trace", "-s trace_fields", "-s common_pid",
		"-s sched_switch.prev_state,%3.gfp_flags/raw", "-s sched:sched_switch.*",
	} {
		args := append(strings.Fields(options), "--stdio", "-i", testenv.Corpus(t, "s390x", "tracepoint.data"))
		args = append([]string{"report"}, args...)
		expectSameRows(t, tracedLines(s, "perfx", args...), tracedLines(s, "perf-new", args...))
	}
}
