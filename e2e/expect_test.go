package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// wantText matches patterns against a text as a whole.
func wantText(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("want %s in:\n%s", pattern, text)
		}
	}
}

// wantInLines is wantText with the patterns of mismatch.
func wantInLines(t *testing.T, text string, patterns ...string) {
	t.Helper()
	if complaint := mismatch(text, patterns); complaint != "" {
		t.Error(complaint)
	}
}

// mismatch says which pattern a text lacks, or has if it starts with "!". ^ and $ match at each line.
func mismatch(text string, patterns []string) string {
	for _, pattern := range patterns {
		expression, unwanted := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+expression).MatchString(text) == unwanted {
			return fmt.Sprintf("want %s in:\n%s", pattern, text)
		}
	}
	return ""
}

// eventually waits until there is nothing to complain of.
func eventually(t *testing.T, complaint func() string) {
	t.Helper()
	const longestPause = 30 * time.Millisecond
	for deadline, pause := time.Now().Add(time.Minute), time.Millisecond; ; pause = min(pause+time.Millisecond, longestPause) {
		if text := complaint(); text == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(text)
		}
		time.Sleep(pause)
	}
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	eventually(t, func() string {
		if happened() {
			return ""
		}
		return "waited in vain for " + what
	})
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	await(t, path, func() bool {
		_, err := os.Lstat(path)
		return err == nil
	})
}

// needsParanoia skips a test of what the usual kernel.perf_event_paranoid forbids.
func needsParanoia(t *testing.T) {
	t.Helper()
	if level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid"); string(level) != "2\n" {
		t.Skipf("needs kernel.perf_event_paranoid at 2, not %s", level)
	}
}

func needsX86(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("needs an x86-64 machine")
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func wantSubstrings(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

// squeezedLines returns the lines that are not blank, with each run of white space as one space.
func squeezedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

func expectLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("(-want +got)\n%.3000s", diff)
	}
}

// separatedRows returns the lines of a table with semicolons between its fields, without their padding.
func separatedRows(text string) (rows []string) {
	separator := regexp.MustCompile(` *; *`)
	for line := range strings.Lines(text) {
		if line = separator.ReplaceAllString(strings.TrimSpace(line), ";"); line != "" && line != "#" {
			rows = append(rows, strings.Join(strings.Fields(line), " "))
		}
	}
	return rows
}
