package testenv

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path"
	"testing"
)

// SourceFrame is one entry of an inline chain.
type SourceFrame struct {
	Function string `json:"FunctionName"` // mangled
	File     string `json:"FileName"`
	Line     int
}

// CodeAddresses returns n seeded random addresses in a file's .text.
func CodeAddresses(t testing.TB, file string, n int) []uint64 {
	t.Helper()
	f, err := elf.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	text, random := f.Section(".text"), rand.New(rand.NewPCG(1, 2))
	addresses := make([]uint64, n)
	for i := range addresses {
		addresses[i] = text.Addr + random.Uint64N(text.Size)
	}
	return addresses
}

// Symbolize returns llvm-symbolizer's inline chain for each address, innermost first.
func Symbolize(t testing.TB, file string, addresses []uint64) [][]SourceFrame {
	t.Helper()
	var input bytes.Buffer
	for _, address := range addresses {
		fmt.Fprintf(&input, "%#x\n", address)
	}
	cmd := exec.Command(Tool(t, "llvm-symbolizer"), "--no-demangle", "--output-style=JSON", "--obj="+file)
	cmd.Stdin, cmd.Env = &input, []string{}
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd.Args, err)
	}
	chains, decoder := make([][]SourceFrame, len(addresses)), json.NewDecoder(bytes.NewReader(output))
	for i := range chains {
		var answer struct{ Symbol []SourceFrame }
		if err := decoder.Decode(&answer); err != nil {
			t.Fatal(err)
		}
		for _, frame := range answer.Symbol {
			if frame.File != "" {
				frame.File = path.Clean(frame.File)
			}
			chains[i] = append(chains[i], frame)
		}
	}
	return chains
}
