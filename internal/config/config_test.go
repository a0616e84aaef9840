package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const sample = `# defaults
[annotate]
	hide_src_code = true ; for now
	objdump = "/opt/my tools/objdump"

[report]
	sort_order = sym,\
dso
[man "a.b"]
	cmd = say \"hi\"
[call-graph] order = callee
	threshold = 2
`

func values(t testing.TB, text string) map[string]string {
	t.Helper()
	d, err := parse("config", text)
	if err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	all := map[string]string{}
	for _, entry := range d.entries {
		all[entry.Key] = entry.Value
	}
	return all
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	want := map[string]string{
		"annotate.hide_src_code": "true", "annotate.objdump": "/opt/my tools/objdump", "report.sort_order": "sym,dso",
		"man.a.b.cmd": `say "hi"`, "call-graph.order": "callee", "call-graph.threshold": "2",
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean": sample, "CRLF": crlf, "BOM": byteOrderMark + sample, "no last newline": strings.TrimSpace(sample),
		"all three":       byteOrderMark + strings.TrimSpace(crlf),
		"blank lines":     "\n \t\n" + strings.ReplaceAll(sample, "\n\t", " \n\n\t") + "\n\n",
		"upper-case keys": strings.NewReplacer("report", "Report", "order", "ORDER").Replace(sample),
	} {
		if got := values(t, text); !maps.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
		d, _ := parse("config", text)
		changed := d.with("call-graph.print-limit", "3")
		if got := values(t, changed); len(got) != len(want)+1 || !strings.HasPrefix(changed, strings.TrimSpace(text[:len(text)/2])) && name != "blank lines" ||
			strings.Contains(text, "\r") && strings.Count(changed, "\r\n") != strings.Count(changed, "\n") {
			t.Errorf("%s: changed to %q", name, changed)
		}
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"a = b\n":                          "config:1: a needs a section",
		"[a]\n\nb c\n":                     "config:3: write 'name = value'",
		"[a\n":                             "config:1: a section is",
		"[a]\nb = \"c\n":                   "config:2: a quote is not closed",
		"[a]\nb = C:\\perf\n":              "config:2: only n, t",
		"\xff\xfe[\x00a\x00]\x00":          "UTF-16",
		"[a]\rb = c\r":                     "CR alone",
		strings.Repeat("#", maxFileSize+1): "larger than the limit",
	} {
		if _, err := parse("config", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
	}
}

func TestLaterFilesOverrideAndWritersLoseNothing(t *testing.T) {
	const writers = 8
	system, user := filepath.Join(t.TempDir(), "system"), filepath.Join(t.TempDir(), "user")
	if err := os.WriteFile(system, []byte("[a]\nk0 = system\nown = system\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			if err := Set(user, 0o600, []Entry{{Key: fmt.Sprint("a.k", i), Value: "user"}}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	s, err := Load(system, user)
	if err != nil || len(s.Entries) != writers+1 || s.Get("a.k0").Value != "user" || s.Get("a.own").Where() != system+":3" {
		t.Errorf("got %+v, %v", s, err)
	}
}

// FuzzSet holds that a key which is set reads back, and that no other changes.
func FuzzSet(f *testing.F) {
	f.Add(sample, "annotate.objdump", ` a "b" # \`)
	f.Add(byteOrderMark+"[a]\r\nb\r\nc =\r\n", "a.b", "")
	f.Add("[a]b=\\\n", "c.d", "e")
	f.Add("[a]b=;x", "a.b", "\t")
	f.Fuzz(func(t *testing.T, text, key, value string) {
		d, err := parse("config", text)
		if err != nil || !IsKey(key) || !IsValue(value) || len(text)+len(value) > maxFileSize/4 {
			return
		}
		want := values(t, text)
		want[key] = value
		if got := values(t, d.with(key, value)); !maps.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
