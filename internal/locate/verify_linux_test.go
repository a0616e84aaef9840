package locate

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/testenv"
)

// The recorded hash here is not the file's, so the file is found only where it is not hashed again.
func TestOnlyAnUntouchedFileIsSparedItsHash(t *testing.T) {
	s := testenv.New(t)
	s.Write("empty.c", []byte("int main(void) { return 0; }\n"))
	s.Run("gcc", "-Wl,--build-id=none", "-o", "empty", "empty.c")
	info, err := os.Stat(s.Path("empty"))
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*Identity, *Origin){
		"untouched":                func(*Identity, *Origin) {},
		"changed around the start": func(_ *Identity, o *Origin) { o.Started = info.ModTime().Add(time.Second) },
		"no time of day":           func(_ *Identity, o *Origin) { o.Started, o.Booted = time.Time{}, time.Time{} },
		"another boot":             func(_ *Identity, o *Origin) { o.Booted = o.Booted.Add(-time.Minute) },
		"another machine":          func(_ *Identity, o *Origin) { o.Hostname += "2" },
		"another inode":            func(i *Identity, _ *Origin) { i.Inode++ },
		"another device":           func(i *Identity, _ *Origin) { i.Minor++ },
	} {
		device, origin := stat(info).Dev, ThisMachine()
		identity := Identity{
			Path: s.Path("empty"), BuildID: strings.Repeat("x", 20), Major: unix.Major(device), Minor: unix.Minor(device), Inode: inode(info),
		}
		origin.Booted, origin.Started, origin.RecordedAt = bootTime(), time.Now().Add(time.Hour), time.Now().Add(2*time.Hour)
		change(&identity, &origin)
		if found := NewFinder(Options{}, origin).Find(identity); (found.Code != nil) != (name == "untouched") {
			t.Errorf("%s: found is %v, after rejecting %v", name, found.Code != nil, found.Rejected())
		}
	}
}
