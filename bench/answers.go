package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// digest reduces a command's output to weighted facts, leaving out what two right answers may differ in.
type digest func(output io.Reader, add func(fact string, weight float64)) error

func (d digest) of(path string) (map[string]float64, error) {
	if d == nil {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	facts, hash := map[string]float64{}, fnv.New64a()
	return facts, d(file, func(fact string, weight float64) {
		hash.Reset() // there may be tens of millions, so each is kept as a hash
		_, _ = io.WriteString(hash, fact)
		facts[string(hash.Sum(nil))] += weight
	})
}

// agreement is the share of the weight that two answers have in common. Empty answers agree on nothing.
func agreement(a, b map[string]float64) float64 {
	var common, totalA, totalB float64
	for fact, weight := range a {
		common, totalA = common+min(weight, b[fact]), totalA+weight
	}
	for _, weight := range b {
		totalB += weight
	}
	if common == 0 {
		return 0
	}
	return common / max(totalA, totalB)
}

// eachLine visits the words of each line that is not a comment.
func eachLine(output io.Reader, visit func(words []string)) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		if !strings.HasPrefix(lines.Text(), "#") {
			visit(strings.Fields(lines.Text()))
		}
	}
	return lines.Err()
}

func allLines(output io.Reader, add func(string, float64)) error {
	return eachLine(output, func(words []string) {
		if len(words) > 0 {
			add(strings.Join(words, " "), 1)
		}
	})
}

// eachRow visits a table's rows, with the last of their shares that is not a signed difference.
func eachRow(output io.Reader, visit func(columns []string, share float64)) error {
	return eachLine(output, func(words []string) {
		share := 0.0
		for ; len(words) > 0 && strings.HasSuffix(words[0], "%"); words = words[1:] {
			if first := words[0][0]; first >= '0' && first <= '9' {
				share, _ = strconv.ParseFloat(strings.TrimSuffix(words[0], "%"), 64)
			}
		}
		if share > 0 && len(words) > 0 { // a share alone heads a path of a flat call graph
			visit(words, share)
		}
	})
}

// selfShares is each row's own share. Callers are left out, because perfx completes stacks that perf cuts.
func selfShares(output io.Reader, add func(string, float64)) error {
	return eachRow(output, func(columns []string, share float64) {
		// perf 7.3 marks a kernel function as the user's if it first meets it as a caller.
		columns = slices.DeleteFunc(columns, func(word string) bool { return word == "[k]" || word == "[.]" })
		name, _, _ := strings.Cut(strings.Join(columns, " "), "(") // some builds of perf print C++ parameters
		add(name, share)
	})
}

// baselineShares is selfShares for a diff, less the columns that only perfx has, which end with a verdict.
func baselineShares(output io.Reader, add func(string, float64)) error {
	return eachRow(output, func(columns []string, share float64) {
		verdict := slices.IndexFunc(columns, func(word string) bool { return word == "noise" || word == "MORE" || word == "LESS" })
		if last := len(columns) - 1; strings.HasPrefix(columns[last], "0") {
			columns[last] = "[unknown]" // perf labels all of an object's unnamed code with one of its addresses
		}
		add(strings.Join(columns[verdict+1:], " "), share)
	})
}

// objectShares sums selfShares by command and object, because the tools give inlined code to different rows.
func objectShares(output io.Reader, add func(string, float64)) error {
	return eachRow(output, func(columns []string, share float64) { add(strings.Join(columns[:min(2, len(columns))], " "), share) })
}

// sampleLeaves is the heading of each sample in a script, with the address of its first frame.
func sampleLeaves(output io.Reader, add func(string, float64)) error {
	heading, between := "", true
	return eachLine(output, func(words []string) {
		switch {
		case len(words) == 0:
			heading, between = "", true
		case between:
			heading, between = strings.Join(words, " "), false
		case heading != "":
			add(heading+" "+words[0], 1)
			heading = ""
		}
	})
}

// sampleHeadings leaves out the stacks, since perf shows none where it cannot unwind.
func sampleHeadings(output io.Reader, add func(string, float64)) error {
	between := true
	return eachLine(output, func(words []string) {
		if between && len(words) > 0 {
			add(strings.Join(words, " "), 1)
		}
		between = len(words) == 0
	})
}

// instructionShares is the share of each address in an annotated function.
func instructionShares(output io.Reader, add func(string, float64)) error {
	return eachLine(output, func(words []string) {
		if len(words) > 2 && words[1] == ":" {
			if share, err := strconv.ParseFloat(words[0], 64); err == nil {
				add(words[2], share)
			}
		}
	})
}

// threadSamples is the number of samples of each thread in a Firefox profile.
func threadSamples(output io.Reader, add func(string, float64)) error {
	var profile struct {
		Threads []struct {
			Tid     json.RawMessage
			Samples struct{ Length float64 }
		}
	}
	if err := json.NewDecoder(output).Decode(&profile); err != nil {
		return fmt.Errorf("reading the profile: %w", err)
	}
	for _, thread := range profile.Threads {
		// A tid that comes back after an exec gets a suffix.
		tid, _, _ := strings.Cut(strings.Trim(string(thread.Tid), `"`), ".")
		add(tid, thread.Samples.Length)
	}
	return nil
}
