package disasm

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/testenv"
)

func output(t *testing.T, tool string, args ...string) string {
	t.Helper()
	text, err := exec.Command(testenv.Tool(t, tool), args...).Output()
	if err != nil {
		t.Fatalf("%s %v: %v", tool, args, err)
	}
	return string(text)
}

// textOf returns a file's code, and what objdump makes of it.
func textOf(t *testing.T, objdump, path string) (file *elf.File, code []byte, want []Instruction) {
	t.Helper()
	file, err := elf.Open(path)
	if os.IsNotExist(err) {
		testenv.Missing(t, path)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	if code, err = file.Section(".text").Data(); err != nil {
		t.Fatal(err)
	}
	return file, code, parseObjdump(output(t, objdump, "-dz", "--no-show-raw-insn", "-j", ".text", path), code, file.Section(".text").Addr)
}

// cutAtFunctions cuts instructions at the starts and ends of the functions that have unwind information.
func cutAtFunctions(t *testing.T, path string, all []Instruction) (pieces [][]Instruction) {
	t.Helper()
	edges := map[uint64]bool{}
	for line := range strings.Lines(output(t, "readelf", "-wfN", path)) {
		var start, end uint64
		if _, span, ok := strings.Cut(line, " pc="); ok {
			_, _ = fmt.Sscanf(span, "%x..%x", &start, &end)
			edges[start], edges[end] = true, true
		}
	}
	first := 0
	for i := range all {
		if edges[all[i].Address] && i > first {
			pieces, first = append(pieces, all[first:i]), i
		}
	}
	return append(pieces, all[first:])
}

func isData(in Instruction) bool {
	return strings.Contains(in.Mnemonic+in.Operands, "(bad)") || in.Mnemonic == ".byte" || in.Mnemonic == ".long" ||
		strings.HasPrefix(in.Mnemonic, "rex") && !strings.Contains(in.Mnemonic, " ") // a prefix of nothing: a capital letter
}

func TestBoundariesAndTargetsEqualObjdumps(t *testing.T) {
	for _, library := range []struct {
		objdump, path string
		mayHoldData   bool
	}{
		{"x86_64-linux-gnu-objdump", "/usr/lib/x86_64-linux-gnu/libc.so.6", false},
		{"x86_64-linux-gnu-objdump", "/usr/lib/x86_64-linux-gnu/libm.so.6", false},
		{"x86_64-linux-gnu-objdump", "/usr/lib/x86_64-linux-gnu/libcrypto.so.3", true}, // the ciphers' tables lie between its functions
		{"aarch64-linux-gnu-objdump", "/usr/aarch64-linux-gnu/lib/libc.so.6", false},
		{"s390x-linux-gnu-objdump", "/usr/s390x-linux-gnu/lib/libm.so.6", true},
	} {
		t.Run(library.path, func(t *testing.T) {
			file, code, all := textOf(t, library.objdump, library.path)
			pieces := [][]Instruction{all}
			if library.mayHoldData {
				pieces = slices.DeleteFunc(cutAtFunctions(t, library.path, all), func(piece []Instruction) bool { return slices.ContainsFunc(piece, isData) })
			}
			compared := 0
			for _, want := range pieces {
				start, last := want[0].Address-all[0].Address, want[len(want)-1]
				got, _ := Decode(file.Machine, ATT, code[start:last.Address-all[0].Address+uint64(len(last.Bytes))], want[0].Address)
				compareBoundaries(t, got, want)
				compared += len(want)
			}
			if t.Logf("%d of objdump's %d instructions are code", compared, len(all)); compared < len(all)*8/10 {
				t.Error("too few were compared")
			}
		})
	}
}

// The tables between libcrypto's functions decode to all manner of rare instructions.
func TestEveryInstructionThatObjdumpKnowsInLibcryptoHasItsLength(t *testing.T) {
	_, code, all := textOf(t, "x86_64-linux-gnu-objdump", "/usr/lib/x86_64-linux-gnu/libcrypto.so.3")
	compared := 0
	for _, want := range all {
		// objdump reads a jump with a 66 prefix as AMD's processors do, and x86asm as Intel's.
		if text := want.Mnemonic + want.Operands; strings.Contains(text, "(bad)") || want.Mnemonic == ".byte" || want.Mnemonic == "jmpw" || want.Mnemonic == "callw" {
			continue
		}
		got := x86{64, ATT}.decode(code[want.Address-all[0].Address:], want.Address)
		if compared++; len(got.Bytes) != len(want.Bytes) {
			t.Errorf("%x: % x is %s %s, but got %s of %d bytes", want.Address, want.Bytes, want.Mnemonic, want.Operands, got.Mnemonic, len(got.Bytes))
		}
	}
	if t.Logf("compared %d of %d", compared, len(all)); compared < len(all)*95/100 {
		t.Error("too few were compared")
	}
}

func compareBoundaries(t *testing.T, got, want []Instruction) {
	t.Helper()
	for i, w := range want {
		g := got[i]
		if len(g.Bytes) != len(w.Bytes) || g.Mnemonic == Undefined {
			t.Errorf("%x: % x is %s %s, but got %s of %d bytes", w.Address, w.Bytes, w.Mnemonic, w.Operands, g.Mnemonic, len(g.Bytes))
			return
		}
		named := strings.Contains(w.Operands, " <")
		if named != (g.Reference != NoTarget) || named && !strings.Contains(w.Operands, strconv.FormatUint(g.Target, 16)+" <") {
			t.Errorf("%x: %s %s: got the target %x", w.Address, w.Mnemonic, w.Operands, g.Target)
			return
		}
	}
}

func TestRepairedInstructionsReadAsInObjdump(t *testing.T) {
	comment := regexp.MustCompile(`\s+# .*`)
	for source, tools := range map[string]string{"x86.s": "x86_64-linux-gnu-", "arm64.s": "aarch64-linux-gnu-"} {
		t.Run(source, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "code.o")
			output(t, tools+"as", "-o", path, filepath.Join("testdata", source))
			file, code, want := textOf(t, tools+"objdump", path)
			spelled := uint64(len(code))
			symbols, _ := file.Symbols()
			if at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "lengths" }); at >= 0 {
				spelled = symbols[at].Value
			}
			got, _ := Decode(file.Machine, ATT, code, 0)
			if len(got) != len(want) {
				t.Fatalf("got %d instructions, want %d", len(got), len(want))
			}
			for i, w := range want {
				wantText, gotText := w.Mnemonic+" "+comment.ReplaceAllString(w.Operands, ""), got[i].Mnemonic+" "+got[i].Operands
				if got[i].Address != w.Address || w.Address < spelled && gotText != wantText {
					t.Errorf("%x: got %q at %x, want %q", w.Address, gotText, got[i].Address, wantText)
				}
			}
		})
	}
}

func TestFlowsAndIntelSyntax(t *testing.T) {
	for _, c := range []struct {
		machine    elf.Machine
		code, text string
		flow       Flow
		target     uint64
	}{
		{elf.EM_X86_64, "\x48\x8b\x47\x08", "mov rax, qword ptr [rdi+0x8]", Straight, 0},
		{elf.EM_X86_64, "\xc5\xf9\x6f\x3d\xf0\xff\xff\xff", "vmovdqa xmm7, xmmword ptr [rip-0x10]", Straight, 0xff8},
		{elf.EM_X86_64, "\xeb\xfe", "jmp ", Jump, 0x1000},
		{elf.EM_386, "\xe8\x00\xe0\xff\xff", "call ", Call, 0xfffff005},
		{elf.EM_AARCH64, "\x40\x00\x00\xb4", "cbz x0, ", Jump, 0x1008},
		{elf.EM_AARCH64, "\xff\x0b\x5f\xd6", "retaa ", Return, 0},
		{elf.EM_S390, "\x07\xfe", "br %r14", Return, 0},
		{elf.EM_S390, "\xc0\xe5\xff\xff\xff\xf8", "brasl %r14,", Call, 0xff0},
		{elf.EM_S390, "\xa7\xc4\x00\x08", "jle ", Jump, 0x1010},
		{elf.EM_S390, "\xa5\x3f\x80\x00", "llill %r3,32768", Straight, 0},
	} {
		got, _ := Decode(c.machine, Intel, []byte(c.code), 0x1000)
		if in := got[0]; len(got) != 1 || in.Mnemonic+" "+in.Operands != c.text || in.Flow != c.flow || in.Target != c.target {
			t.Errorf("%v % x: got %+v", c.machine, c.code, got)
		}
	}
}

// FuzzDecode holds that any bytes are covered exactly once, by us and by any text that passes for objdump's.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\xc5\xf8\x77\x62\xe1\x65\x20\xda\x67\x07\x66\x4c\x0f\x38\xf6\xc9\x8f\xe8\x78\xc2\xec\x0e\x9b\xdf\xe0"), " 1000:\tnop\n 1002: ret\n")
	f.Add([]byte("\xc4\xe3\xf9\x6b\xc2\x10\xc0\xe5\xff\xff\xff\xf8\x3f\x23\x03\xd5\x41\x00\x20\xb8"), "1001:\t\n1000: lock")
	f.Fuzz(func(t *testing.T, code []byte, text string) {
		const address = 0x1000
		covers := func(instructions []Instruction, next uint64) {
			for _, in := range instructions {
				if in.Address != next || len(in.Bytes) == 0 || in.Mnemonic == "" {
					t.Fatalf("at %x: %+v", next, in)
				}
				next += uint64(len(in.Bytes))
			}
			if next != address+uint64(len(code)) {
				t.Fatalf("the instructions end at %x", next)
			}
		}
		for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_386, elf.EM_AARCH64, elf.EM_S390} {
			instructions, _ := Decode(machine, Syntax(len(code)%2), code, address)
			covers(instructions, address)
		}
		if instructions := parseObjdump(text, code, address); len(instructions) > 0 {
			covers(instructions, instructions[0].Address)
		}
	})
}
