package e2e

import (
	"strings"
	"testing"

	"github.com/perfx/perfx/internal/abi"
)

// A list of symbols that cannot be used draws a warning whenever it is read.
func TestSymbolsAreReadOnlyForViewsThatShowNames(t *testing.T) {
	const kernel = 0xffffffff81000000
	s := newStory(t, abi.AttrSampleIDAll)
	s.add(s.layout.AppendMmap(nil, abi.Mmap{
		Misc: abi.Misc(abi.ModeKernel), Pid: -1, Start: kernel, Len: 0x1000, PgOff: kernel, Prot: abi.ProtExec, Path: "[kernel.kallsyms]_text",
	}, during(0, 0)))
	s.exec(during(1, 7), "job")
	for _, ip := range []uint64{kernel + 8, kernel + 16} {
		s.add(s.layout.AppendSample(nil, &abi.Sample{Origin: during(2, 7), Misc: abi.Misc(abi.ModeKernel), IP: ip}))
	}
	s.Write("list", []byte("not a list of symbols\n"))
	s.expect("report -q -g none --no-children -n -s comm,dso", "100.00% 2 job [kernel.kallsyms]")
	s.expect("script -G -F ip,dso", "ffffffff81000008 ([kernel.kallsyms])", "ffffffff81000010 ([kernel.kallsyms])")
	for command, reads := range map[string]bool{
		"report -g none -s comm,pid,dso": false, "script -F comm,time": false, "script -G -F ip,dso": false,
		"report -g none -s sym": true, "report -s comm": true, "report -g none -s comm -U": true,
		"script -G": true, "script -F comm -S work": true,
	} {
		if said := s.Run("perfx", append(strings.Fields(command), "--kallsyms", "list")...).Stderr; strings.Contains(said, "list is not used") != reads {
			t.Errorf("%s: reading the symbols should be %v, and it said %q", command, reads, said)
		}
	}
}
