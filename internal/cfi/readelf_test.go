package cfi_test

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/cfi"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/testenv"
)

func TestRulesAgreeWithReadelfOnSystemLibraries(t *testing.T) {
	for _, library := range []string{"libc.so.6", "libstdc++.so.6", "libc.so.6 -m32"} {
		t.Run(library, func(t *testing.T) {
			box := testenv.New(t)
			found := box.Try("g++", strings.Fields("-print-file-name="+library)...)
			if found.Status != 0 {
				t.Skipf("this compiler has no %s", library)
			}
			compareWithReadelf(t, box, strings.TrimSpace(found.Stdout), cfi.EHFrame, 10_000)
		})
	}
}

func TestRulesAgreeWithReadelfOnOtherArchitectures(t *testing.T) {
	for _, arch := range []string{"arm64", "s390x"} {
		t.Run(arch, func(t *testing.T) {
			box := testenv.New(t)
			box.Run("tar", "xzf", testenv.Corpus(t, arch, "buildid-cache.tar.gz"))
			shallow, _ := filepath.Glob(box.Path("lib/*/libc.so.6/*/elf"))
			deep, _ := filepath.Glob(box.Path("usr/lib/*/libc.so.6/*/elf"))
			compareWithReadelf(t, box, append(shallow, deep...)[0], cfi.EHFrame, 10_000)
		})
	}
}

func TestRulesAgreeWithReadelfWithoutAHeader(t *testing.T) {
	box := testenv.New(t)
	program := box.Compile("static", "gcc", "testdata/frames.c", "-O2", "-static", "-Wl,--no-eh-frame-hdr")
	compareWithReadelf(t, box, program, cfi.EHFrame, 1000)
}

func TestRulesAgreeWithReadelfInDebugFrame(t *testing.T) {
	for _, build := range []string{"gcc", "gcc -gz", "gcc -gdwarf64 -fno-dwarf2-cfi-asm", "clang"} {
		t.Run(build, func(t *testing.T) {
			box, words := testenv.New(t), strings.Fields(build)
			flags := append(words[1:], "-O2", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-nostdlib", "-fPIC", "-shared")
			compareWithReadelf(t, box, box.Compile("debug.so", words[0], "testdata/frames.c", flags...), cfi.DebugFrame, 8)
		})
	}
}

// compareWithReadelf checks the first and the last address of every row that readelf prints.
func compareWithReadelf(t *testing.T, box *testenv.Sandbox, path string, open func(*object.File) *cfi.Table, least int) {
	file, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	table, names := open(file), registerNames(file.Machine)
	var interpreter cfi.Interpreter
	var rows, wrong int
	for block := range strings.SplitSeq(box.Run("readelf", "-wN", "-wF", path).Stdout, "\n\n") {
		lines := strings.Split(strings.TrimSpace(block), "\n")
		_, span, isFunction := strings.Cut(lines[0], "..")
		if !isFunction || len(lines) < 3 {
			continue
		}
		end, columns := hex(t, span), strings.Fields(lines[1])[1:]
		for _, line := range slices.Backward(lines[2:]) {
			// A register's number is followed by its name in brackets.
			want := slices.DeleteFunc(strings.Fields(line), func(field string) bool { return field[0] == '(' })
			start := hex(t, want[0])
			if start >= end {
				continue
			}
			for _, pc := range []uint64{start, end - 1} {
				if column := differingColumn(interpreter.Row(table, pc), names, columns, want[1:]); column != "" {
					if wrong++; wrong <= 10 {
						t.Errorf("at %#x, %s; readelf has\n%s\n%s", pc, column, lines[1], line)
					}
				}
			}
			rows, end = rows+1, start
		}
	}
	if t.Logf("%d rows, %d wrong", rows, wrong); rows < least {
		t.Errorf("compared %d rows, want at least %d", rows, least)
	}
}

func differingColumn(row *cfi.Row, names, columns, want []string) string {
	if row == nil {
		return "there is no row"
	}
	for i, column := range columns {
		var got string
		switch number := slices.Index(names, column); {
		case column == "CFA" && row.CFA.Kind == cfi.InRegister:
			got = fmt.Sprintf("%s%+d", names[row.CFA.Register], row.CFA.Offset)
		case column == "CFA":
			got = "exp"
		case column == "ra" && row.ReturnColumn == cfi.Columns:
			got = describe(row.Return)
		case column == "ra":
			got = describe(row.Registers[row.ReturnColumn])
		case number < 0:
			continue
		default:
			got = describe(row.Registers[number])
		}
		// readelf prints "u" for a register with no rule yet, too.
		if got != want[i] && (got != "s" || want[i] != "u") {
			return column + " is " + got
		}
	}
	return ""
}

func describe(rule cfi.Rule) string {
	switch rule.Kind {
	case cfi.AtOffset:
		return fmt.Sprintf("c%+d", rule.Offset)
	case cfi.IsOffset:
		return fmt.Sprintf("v%+d", rule.Offset)
	case cfi.InRegister:
		return fmt.Sprintf("r%d", rule.Register)
	}
	return map[cfi.Kind]string{cfi.Same: "s", cfi.Undefined: "u", cfi.AtExpression: "exp", cfi.IsExpression: "vexp"}[rule.Kind]
}

func registerNames(machine elf.Machine) []string {
	numbered := func(prefix string, n int) (names string) {
		for i := range n {
			names += fmt.Sprintf("%s%d ", prefix, i)
		}
		return names
	}
	return strings.Fields(map[elf.Machine]string{
		elf.EM_X86_64:  "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15",
		elf.EM_386:     "eax ecx edx ebx esp ebp esi edi",
		elf.EM_AARCH64: numbered("x", 31) + "sp",
		elf.EM_S390:    numbered("r", 16) + "f0 f2 f4 f6 f1 f3 f5 f7 f8 f10 f12 f14 f9 f11 f13 f15",
	}[machine])
}

func hex(t *testing.T, text string) uint64 {
	value, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}
