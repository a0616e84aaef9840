package testenv

import (
	"embed"
	"strings"
	"testing"
)

//go:embed sysfs
var sysfsTrees embed.FS

// Sysfs makes a stand-in for /sys with the PMUs of another machine: "intel-hybrid", "amd" or "arm".
// Both perf and perfx take it in SYSFS_PATH. Its only CPU is number 0, unless a PMU says otherwise.
func Sysfs(t testing.TB, machine string) string {
	t.Helper()
	text, err := sysfsTrees.ReadFile("sysfs/" + machine + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	s := New(t)
	for _, list := range []string{"online", "possible", "present"} {
		s.Write("devices/system/cpu/"+list, []byte("0\n"))
	}
	for line := range strings.Lines("software/type 1\n" + string(text)) {
		if path, content, ok := strings.Cut(line, " "); ok && path != "#" {
			s.Write("bus/event_source/devices/"+path, []byte(content))
		}
	}
	return s.Dir
}
