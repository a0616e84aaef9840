package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	wideTarget  = 2
	wideRowTime = 300 * time.Millisecond
	// A peer that takes this long is run only once.
	slowPeerSeconds = 1
	// peerLimit ends a peer that hangs.
	peerLimit = 2 * time.Minute

	corpusVariable = "PERFX_CORPUS"
)

// wideInput is a recording of a program that perfx was not tuned to.
func (s *session) wideInput(name string) input {
	const (
		stacks    = "-F 10000 -g"
		rustc     = "rustc -O --emit obj generic.rs"
		processes = "sh processes.sh 600"
		compile   = " -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Compile.java 60"
	)
	return map[string]input{
		"rustc":            {command: rustc, options: stacks},
		"rustc by perfx":   {command: rustc, options: "-F 4000 -g", byPerfx: true},
		"rustc compressed": {command: rustc, options: "-F 2000 -z --call-graph dwarf"},
		"node":             {command: "node --perf-basic-prof modules.js 60", options: stacks},
		"node start-up":    {command: "node -e 0", options: "-F 4000", fixed: true},
		"java":             {command: "java" + compile, options: stacks},
		"large DWARF":      {command: filepath.Join(s.inputs, "jdk/bin/java") + compile, options: "-F 1000 --call-graph dwarf"},
		"processes":        {command: processes, options: stacks},
		"processes piped":  {command: processes, options: stacks, piped: true},
	}[name]
}

// corpusFile returns the path of a recording from another machine.
func corpusFile(name string) (string, error) {
	path := filepath.Join(os.Getenv(corpusVariable), name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w: $%s lacks %s", errMissing, corpusVariable, name)
	}
	return path, nil
}

func (in input) findProgram() error {
	program, _, _ := strings.Cut(in.command, " ")
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%w: %w", errMissing, err)
	}
	return nil
}

// runContenders is runAll that leaves out the peers which cannot set the ratio: those that fail, print no answer,
// or take much longer than one before them. The last goes first, since it should be the newest.
func (s *session) runContenders(r row, sides []*side, recording string) (kept []*side, closest float64, err error) {
	if kept, _, err = s.runAll(r, sides[:1:1], recording); err != nil {
		return nil, 0, err
	}
	limit := peerLimit
	for _, peer := range slices.Backward(sides[1:]) {
		if peer.limit = limit; s.run(r, peer, recording, false) != nil {
			continue
		}
		if r.answer != nil && len(peer.answer) == 0 {
			continue // perf 6.1 refuses some options with a status of zero
		}
		closest, peer.answer, peer.limit = max(closest, agreement(kept[0].answer, peer.answer)), nil, 0
		if peer.once = peer.first.Seconds > slowPeerSeconds; peer.once {
			peer.values, peer.peaks = []float64{peer.first.Seconds}, []float64{peer.first.PeakBytes}
		}
		kept, limit = append(kept, peer), time.Duration((1.2*peer.first.Seconds+0.5)*float64(time.Second))
	}
	return kept, closest, nil
}

// wideRows try every reading command. In a command line, <IN sends the recording through a pipe.
func wideRows() (rows []row) {
	const (
		report = "report -i IN --stdio"
		script = "script -i IN"
		plain  = " --no-inline"
		self   = report + " --no-children -g none"
		graph  = report + plain

		rustc, compressed, ours = "rustc", "rustc compressed", "rustc by perfx"
		node, tiny, java, large = "node", "node start-up", "java", "large DWARF"
		processes, piped        = "processes", "processes piped"
		forks, branches         = "public/quipper/perf.data.forkexit-3.4", "public/quipper/perf.data.branch-3.8"
		loops, accesses         = "public/autofdo/propeller_sample_1.perfdata1", "public/quipper/perf.data.weight_struct"
	)
	add := func(r row, inputs ...string) {
		for _, r.input = range inputs {
			r.name, r.target, r.wide = cmp.Or(r.name, commandName(r.perfx)), wideTarget, true
			rows = append(rows, r)
		}
	}
	each := func(command string, answer digest, inputs ...string) {
		add(row{perfx: command, answer: answer}, inputs...)
	}
	each(graph, selfShares, rustc, compressed, ours, java, processes, tiny)
	each(graph, objectShares, node) // where a map has two names for an address, perf's need not be the later one
	each(self, selfShares, rustc, java, processes)
	each(report, objectShares, large)
	each("report -i - --stdio"+plain+" <IN", selfShares, piped)
	each(script+plain, sampleLeaves, rustc, node, java, processes)
	each(script+plain, sampleHeadings, compressed, large)
	each("script -i -"+plain+" <IN", sampleLeaves, piped)

	for _, keys := range []string{"comm", "pid", "dso", "symoff"} {
		each(self+" -s "+keys, selfShares, processes)
	}
	each(self+" -s srcfile", nil, processes) // perf misplaces or lacks lines of the dynamic loader
	each(self+" --hierarchy", selfShares, processes)
	each(self+" -s time,dso", selfShares, java)
	each(self+plain+" -s parent", selfShares, processes)
	each(self+" -s srcline", nil, large) // of several rows of a line table for one address, the tools pick different ones
	for _, mode := range []string{"-g none", "-g fractal", "-g flat", "-g folded", "--no-children"} {
		each(graph+" "+mode, selfShares, processes)
	}
	each(script+" -F comm,tid,time", allLines, rustc)
	each(script+plain+" -F ip,sym", nil, processes) // perfx names a return address by its call
	each(script+" -G --show-task-events --show-mmap-events", allLines, processes)
	each(script+" -F tid,uregs", allLines, large)

	each("annotate -i IN --stdio do_lookup_x", instructionShares, processes)
	each("diff IN IN", baselineShares, rustc, processes)
	each("evlist -i IN", allLines, processes)
	each("buildid-list -i IN", allLines, processes)
	each("buildid-list -i IN -H", nil, processes) // perfx also lists files that have no build id
	each("report -i IN --header-only", nil, processes)
	each("report -i IN --stats", allLines, processes, compressed)
	each("report -i IN -D", nil, node)
	// perf has no such formats. Each of its users' converters starts from this.
	for _, command := range []string{"flamegraph -o OUT.html", "export -f folded -o OUT", "export -f pprof -o OUT --no-lines", "export -f parquet -o OUT --no-lines"} {
		add(row{perfx: command + plain + " -i IN", peer: script + plain}, rustc)
	}
	add(row{perfx: "symbols -i IN", alone: true}, rustc)
	add(row{perfx: "archive IN -o OUT.tar.zst", alone: true}, processes)

	each(report, objectShares, forks, branches)
	each(report+" --mem-mode", nil, accesses)
	each(script, allLines, forks)
	each(script+" -F ip,brstack", allLines, loops)
	guest := filepath.Join(os.Getenv(corpusVariable), "kvm/guestmount/136/proc")
	add(row{
		name: "`kvm report`", answer: objectShares,
		perfx: "kvm --guest --guestkallsyms " + guest + "/kallsyms --guestmodules " + guest + "/modules -i IN report --stdio",
	}, "kvm/guestkallsyms.data")
	return rows
}

// commandName is a command line without what every row has.
func commandName(command string) string {
	return "`" + strings.NewReplacer(" -i IN", "", " --stdio", "", " <IN", "", " -o OUT ", " ", "-o OUT.", "-o FILE.", " IN", "").Replace(command) + "`"
}
