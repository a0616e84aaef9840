package main

// quantity is what a row compares.
type quantity int

const (
	wallTime     quantity = iota
	outputSize            // of the file named OUT
	workloadTime          // as the workload prints it
)

// row is one comparison. In a command line, IN stands for the recording and OUT for a file to write.
type row struct {
	name, input string
	perfx       string
	peer        string // if it differs from perfx's
	samply      bool   // the peer is samply, not perf
	quantity    quantity
	answer      digest  // nil where there is no answer to compare
	target      float64 // the least ratio of the best peer's figure to ours
	memory      float64 // the same for peak memory, if not 1
	wide        bool    // a peer that fails is left out, and a slow one runs once
	alone       bool    // no peer has the command
}

func (r row) title() string {
	if r.input == "" {
		return r.name
	}
	return r.name + ", " + r.input
}

func (s *session) rows() []row {
	const (
		report = "report -i IN --stdio"
		script = "script -i IN"
		plain  = " --no-inline"
		self   = " --no-children -g none"
		export = "export -i IN -f firefox -o OUT --no-lines" + plain // samply's file has neither
		samply = "import --save-only --unstable-presymbolicate -o OUT IN"
		record = "record -o OUT -F 4000 "
	)
	const dumps = record + "--no-bpf-event --call-graph dwarf"
	python := " -- " + s.python + " work.py 100"
	return []row{
		{name: "flat report", input: "flat", perfx: report + plain, answer: selfShares, target: 10},
		{name: "call graph report", input: "fp", perfx: report + plain, answer: selfShares, target: 25, memory: 8},
		{name: "self-time report", input: "fp", perfx: report + self + plain, answer: selfShares, target: 3},
		{name: "script", input: "flat", perfx: script + plain, answer: allLines, target: 5},
		{name: "script", input: "fp", perfx: script + plain, answer: allLines, target: 5},
		{name: "script", input: "trace", perfx: script, answer: allLines, target: 5},
		{name: "small file", input: "small", perfx: report + plain, answer: selfShares, target: 2},
		{name: "diff", input: "flat", perfx: "diff IN IN", answer: baselineShares, target: 10},
		{name: "unwinding report", input: "dwarf", perfx: report + plain, answer: selfShares, target: 10},
		{name: "unwinding script", input: "dwarf", perfx: script + plain, answer: sampleLeaves, target: 5},
		{name: "inline frames, report", input: "inline", perfx: report, answer: objectShares, target: 8},
		{name: "inline frames, script", input: "inline", perfx: script, answer: sampleLeaves, target: 6},
		{name: "source lines", input: "inline", perfx: report + self + " -s srcline", answer: selfShares, target: 2},
		{name: "annotate", input: "inline", perfx: "annotate -i IN --stdio _PyEval_EvalFrameDefault", answer: instructionShares, target: 2},
		{name: "Firefox export", input: "flat", perfx: export, peer: samply, samply: true, answer: threadSamples, target: 2},
		{name: "Firefox export", input: "fp", perfx: export, peer: samply, samply: true, answer: threadSamples, target: 2},
		{name: "Firefox export", input: "dwarf", perfx: export, peer: samply, samply: true, answer: threadSamples, target: 2},
		{name: "counting start-up", perfx: "stat true", target: 2},
		{name: "recording start-up", perfx: "record -o OUT true", peer: "record -o OUT --no-bpf-event true", target: 4},
		{name: "recording size", perfx: record + "-g" + python, peer: dumps + python, quantity: outputSize, target: 30},
		{name: "recording size with -z", perfx: record + "-z -g" + python, peer: dumps + " -z" + python, quantity: outputSize, target: 10},
		{name: "recording cost", perfx: record + "-g" + python, peer: dumps + python, quantity: workloadTime, target: 1},
	}
}
