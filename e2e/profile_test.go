package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/perfx/perfx/internal/testenv"
)

func wantInSummary(t *testing.T, summary string, patterns ...string) {
	t.Helper()
	wantText(t, strings.Join(strings.Fields(summary), " "), patterns...)
}

func TestProfileSummarizesOnOneScreen(t *testing.T) {
	box := testenv.Unprivileged(t)
	program := box.Compile("shapes", "g++", shapesSource, "-O2", "-g", "-pthread")
	summary := box.Run("perfx", "profile", "-o", "it's here", "--", program, "deep", "200").Stdout
	wantInSummary(t, summary,
		`Self Total Function Object (9\d|100)\.\d% (9\d|100)\.\d% leaf shapes`,
		`Hottest call paths (9\d|100)\.\d% leaf ← spin ← pong ← ping ← … ← main`,
		`(99|100)\.\d% of stacks are whole`)
	lines := strings.Split(summary, "\n")
	if len(lines) > 40 {
		t.Errorf("the summary has %d lines", len(lines))
	}
	suggested := 0
	for _, line := range lines {
		if utf8.RuneCountInString(line) > 100 {
			t.Errorf("too wide: %s", line)
		}
		if command, ok := strings.CutPrefix(line, "  perfx "); ok {
			if suggested++; !regexp.MustCompile(`leaf|shapes\.cc`).MatchString(box.Run("sh", "-c", testenv.Binary(t)+" "+command).Stdout) {
				t.Errorf("the suggested %q shows no profile", command)
			}
		}
	}
	if suggested == 0 {
		t.Error("no command is suggested")
	}

	wantInSummary(t, box.Run("perfx", "profile", "--call-graph", "dwarf", program, "wide", "100").Stdout,
		`leaf ← spin ← wide ← … ← \[truncated\]`, `truncated because the stack goes on`)
}

func TestProfileOfARunningProcess(t *testing.T) {
	box := testenv.New(t)
	busy := box.Start("sh", "-c", "while :; do :; done")
	wantInSummary(t, box.Run("perfx", "profile", "-p", fmt.Sprint(busy.Process.Pid), "--", "sleep", "0.5").Stdout,
		`Where the time went`, `(9\d|100)\.\d% of stacks are whole`)
}

func TestProfileOfAnIdleOrFailingCommand(t *testing.T) {
	box := testenv.New(t)
	idle := box.Try("perfx", "profile", "sh", "-c", "sleep 0.2; exit 4")
	if wantInSummary(t, idle.Stdout, `it mostly waited`, `profile a longer run`); idle.Status != 4 {
		t.Errorf("status %d, want the command's", idle.Status)
	}
	if absent := box.Try("perfx", "profile", "./absent"); absent.Status == 0 || absent.Stdout != "" {
		t.Errorf("an absent command gave %+v", absent)
	}
	if piped := box.Try("perfx", "profile", "-o", "-", "true"); piped.Status != 2 || !strings.Contains(piped.Stderr, "must name a file") {
		t.Errorf("-o - gave %+v", piped)
	}
}
