// Bench times perfx beside Linux perf and samply, on recordings that it makes, and prints a Markdown table.
// bench/README.md describes the method.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/spf13/pflag"
)

// session is one run of the benchmark.
type session struct {
	inputs  string // the directory of the recordings
	scratch string
	scale   int
	runs    int
	python  string

	perfx  tool
	perfs  []tool
	samply []tool // none or one
}

// tool is a program under test.
type tool struct{ label, path string }

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	run := benchmark
	if len(os.Args) > 1 && os.Args[1] == stopwatchCommand {
		run = func() error { return stopwatch(os.Args[2:]) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func benchmark() error {
	scale, err := strconv.Atoi(cmp.Or(os.Getenv("SCALE"), "1"))
	if err != nil {
		return fmt.Errorf("SCALE must be a whole number: %w", err)
	}
	var s session
	pflag.StringVar(&s.inputs, "dir", "", "keep the recordings in this `directory` (default: perfx-bench in the user's cache)")
	pflag.IntVar(&s.scale, "scale", scale, "do this many times the work in each recording; also $SCALE")
	pflag.IntVar(&s.runs, "runs", 5, "time each command this many times, and short ones more")
	pflag.StringVar(&s.python, "python", "/usr/bin/python3", "the interpreter to profile, whose debug package should be installed")
	perfx := pflag.String("perfx", "", "the `binary` to measure (default: build it)")
	perfs := pflag.StringSlice("perf", []string{"perf"}, "the Linux perf `programs` to compare with; the first makes the recordings")
	samply := pflag.String("samply", "", "the samply `program` to compare the Firefox export with")
	only := pflag.String("only", "", "run the rows whose \"name, input\" matches this regular `expression`")
	set := pflag.String("set", "targets", "the `rows` to run: targets, or wide for every reading command on other programs")
	trials := pflag.Int("verdicts", 0, "instead of timing, measure the error rates of perfx compare in this many `trials` of 40 s")
	watching := pflag.Duration("top", 0, "instead of timing, measure what top costs, for this `duration` in each row")
	keys := pflag.Bool("keys", false, "instead of timing commands, time the keys of the terminal browser")
	pflag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	rows := map[string][]row{"targets": s.rows(), "wide": wideRows()}[*set]
	if rows == nil {
		return errors.New("--set is targets or wide")
	}
	if s.scale < 1 || s.runs < 1 || pflag.NArg() > 0 {
		return errors.New("--scale and --runs start at 1, and there are no other arguments")
	}
	if s.scratch, err = os.MkdirTemp("", "perfx-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch)
	if err := errors.Join(s.prepareInputs(), s.findTools(*perfx, *perfs, *samply)); err != nil {
		return err
	}
	if *trials > 0 {
		return s.judgeVerdicts(*trials)
	}
	if *keys {
		return s.timeKeys()
	}
	if *watching > 0 {
		return s.compareTops(*watching, wanted)
	}
	s.printHeading()
	var failures []error
	for _, r := range rows {
		if wanted.MatchString(r.title()) {
			result, err := s.measure(r)
			s.printRow(r, result, err)
			if err != nil && !errors.Is(err, errUnsupported) && !errors.Is(err, errMissing) {
				failures = append(failures, fmt.Errorf("%s: %w", r.title(), err))
			}
		}
	}
	return errors.Join(failures...)
}

func (s *session) findTools(perfx string, perfs []string, samply string) error {
	if perfx == "" {
		perfx = filepath.Join(s.scratch, "perfx")
		build := exec.Command("go", "build", "-o", perfx, "github.com/perfx/perfx/cmd/perfx")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("building perfx, which must be done from its source tree: %w", err)
		}
	}
	path, err := locate(perfx)
	s.perfx = tool{"perfx", path}
	for _, name := range perfs {
		peer, peerErr := findPeer(name)
		s.perfs, err = append(s.perfs, peer), errors.Join(err, peerErr)
	}
	if samply != "" {
		peer, peerErr := findPeer(samply)
		s.samply, err = []tool{peer}, errors.Join(err, peerErr)
	}
	return err
}

func locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// findPeer labels a program with its name and the first two numbers of its version.
func findPeer(program string) (tool, error) {
	path, err := locate(program)
	if err != nil {
		return tool{}, fmt.Errorf("%w; install it, or name other peers with --perf and --samply", err)
	}
	version, err := exec.Command(path, "--version").Output()
	words := regexp.MustCompile(`^(\S+) \D*(\d+\.\d+)`).FindSubmatch(version)
	if err != nil || words == nil {
		return tool{}, fmt.Errorf("%s --version printed %q", program, version)
	}
	return tool{fmt.Sprintf("%s %s", words[1], words[2]), path}, nil
}
