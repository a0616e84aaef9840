package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func TestWorkloadInheritsWhatPerfxWasGiven(t *testing.T) {
	t.Parallel()
	s := testenv.New(t)
	show := []string{"grep", "-hE", "^(SigBlk|SigIgn|Max)", "/proc/self/status", "/proc/self/limits"}
	for _, given := range []string{
		"env",
		"env --ignore-signal=HUP,TSTP",
		"env --block-signal=PIPE,USR1,ALRM,RTMAX",
		"prlimit --nofile=200:900 --stack=4000000 --core=0",
		"prlimit --nofile=200:900 env --ignore-signal=HUP",
	} {
		words := strings.Fields(given)
		want := s.Run(words[0], slices.Concat(words[1:], show)...).Stdout
		for _, command := range []string{"stat --", "stat -i --", "record -N --"} {
			if got := s.Run(words[0], slices.Concat(words[1:], []string{testenv.Binary(t)}, strings.Fields(command), show)...).Stdout; got != want {
				t.Errorf("%s perfx %s gave:\n%s\nwant:\n%s", given, command, got, want)
			}
		}
	}
	// A script's background job ignores SIGINT, and must still be able to pass one on.
	got := s.Run("env", slices.Concat([]string{"--ignore-signal=INT,TERM,HUP", testenv.Binary(t), "stat"}, show)...).Stdout
	wantText(t, got, `SigIgn:\s+0+1\n`)
}

func TestWorkloadKeepsItsDescriptorLimitWhenEventsNeedMore(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	s := testenv.New(t)
	if s.Try("prlimit", "--nofile=100", "prlimit", "--nofile=200", "true").Status != 0 {
		t.Skip("needs CAP_SYS_RESOURCE")
	}
	events := strings.Repeat("cs,", 150) + "cs"
	got := s.Run("prlimit", "--nofile=50:100", testenv.Binary(t), "stat", "-r2", "-e", events, "sh", "-c", "ulimit -Sn; ulimit -Hn").Stdout
	if got != "50\n100\n50\n100\n" {
		t.Errorf("the limits of two runs are %q", got)
	}
}

func TestOutputIsWrittenThroughALink(t *testing.T) {
	t.Parallel()
	box := newRecordBox(t, testenv.New)
	box.Write("disk/deep/notes", []byte("precious"))
	// "near/../big.data" is in disk, and not beside near.
	for link, target := range map[string]string{
		"near": "disk/deep", "perf.data": "near/hop", "disk/deep/hop": "../big.data", "loop": "loop",
		"other": "disk/deep/notes", "folded": "disk/folded", "counts": "disk/counts",
	} {
		box.must(os.Symlink(target, box.Path(link)))
	}
	box.Run("perfx", "record", "-e", "page-faults:u", "-c1", "./work", "faults", "100")
	box.Run("perfx", "record", "-e", "page-faults:u", "-c1", "./work", "faults", "300")
	if now, old := box.rows("perfx", "sym")["touch"], box.rows("perfx", "sym", "-i", "disk/big.data.old")["touch"]; now != 300 || old != 100 {
		t.Errorf("the recordings have %d and %d faults", now, old)
	}
	box.Run("perfx", "export", "-f", "folded", "-o", "folded")
	box.Run("perfx", "stat", "-o", "counts", "true")
	for link, target := range map[string]string{"perf.data": "big.data", "folded": "folded", "counts": "counts"} {
		if _, err := os.Readlink(box.Path(link)); err != nil || !box.exists("disk/"+target) {
			t.Errorf("%s was not written through: %v", link, err)
		}
	}
	said := box.Run("sh", "-c", "$0 record -e page-faults:u -c1 -o /dev/stdout sh -c './work faults 50; echo spoken' >redirected", testenv.Binary(t)).Stderr
	if got := box.rows("perfx", "sym", "-i", "redirected")["touch"]; got != 50 || !strings.Contains(said, "spoken") {
		t.Errorf("through /dev/stdout came %d faults, and the workload's output is not in:\n%s", got, said)
	}
	box.expect(box.Try("perfx", "record", "-o", "loop", "true"), 1, "loop of symbolic links")
	box.expect(box.Try("perfx", "record", "-o", "other", "true"), 1, "not a recording")
	if text, _ := os.ReadFile(box.Path("other")); string(text) != "precious" {
		t.Errorf("the other file holds %q", text)
	}
}

func TestAnotherUsersLinkInASharedDirectoryIsNotFollowed(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	box := newRecordBox(t, testenv.New)
	const stranger = 12345
	box.must(errors.Join(os.Mkdir(box.Path("tmp"), 0o700), os.Chmod(box.Path("tmp"), 0o777|os.ModeSticky),
		os.Symlink("../victim", box.Path("tmp/out")), os.Lchown(box.Path("tmp/out"), stranger, stranger), os.Symlink("tmp/out", box.Path("mine"))))
	box.Run("perfx", "record", "./work", "hot", "20")
	for _, command := range []string{"record -o tmp/out true", "record -o mine true", "stat -o tmp/out true", "export -f folded -o tmp/out"} {
		if box.expect(box.Try("perfx", strings.Fields(command)...), 1, "another user's symbolic link"); box.exists("victim") {
			t.Fatalf("%s wrote through it", command)
		}
	}
	box.must(os.Chown(box.Path("tmp"), stranger, stranger))
	if box.Run("perfx", "record", "-o", "tmp/out", "true"); !box.exists("victim") {
		t.Error("the link of the directory's owner was not followed")
	}
}
