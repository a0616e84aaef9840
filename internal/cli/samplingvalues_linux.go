package cli

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/capture"
	"github.com/perfx/perfx/internal/view/dump"
)

func setSynthesis(o *capture.Sampling, text string) error {
	const all = capture.EarlierTasks | capture.EarlierMappings | capture.EarlierCgroups
	o.Unasked = all
	for word := range strings.SplitSeq(text, ",") {
		asked, err := choose("kinds", word, map[string]capture.Earlier{
			"no": 0, "all": all, "task": capture.EarlierTasks, "mmap": capture.EarlierTasks | capture.EarlierMappings, "cgroup": capture.EarlierCgroups,
		})
		if err != nil {
			return err
		}
		o.Unasked &^= asked
	}
	return nil
}

// setRegisters takes the names that script prints.
func setRegisters(mask *uint64) func(string) error {
	return func(text string) error {
		known, arch := map[string]uint64{"all": capture.AllRegisters()}, strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)
		for number := range 64 {
			if bit := capture.AllRegisters() & (1 << number); bit != 0 {
				known[strings.ToLower(dump.RegisterName(arch, number))] = bit
			}
		}
		for name := range strings.SplitSeq(strings.ToLower(text), ",") {
			bit, err := choose("registers", name, known)
			if err != nil {
				return err
			}
			*mask |= bit
		}
		return nil
	}
}

func setCallGraph(o *capture.Sampling, text string) error {
	method, detail, hasDetail := strings.Cut(text, ",")
	number, _ := strconv.ParseUint(detail, 10, 16)
	switch o.CallGraph = capture.CallGraph(method); {
	case !slices.Contains([]string{"auto", "fp", "dwarf", "lbr", "no"}, method):
		return errors.New("the methods are auto, fp, dwarf, lbr and no")
	case !hasDetail:
	case o.CallGraph == capture.CallGraphFP && strconv.FormatUint(number, 10) == detail && number > 0:
		o.MaxStack = uint16(number)
	case o.CallGraph == capture.CallGraphDwarf && number > 0 && number <= capture.MaxStackDump:
		o.StackDump = uint32(number)
	default:
		return fmt.Errorf("only fp takes a depth, and dwarf a size from 1 to %d bytes", capture.MaxStackDump)
	}
	return nil
}

func (f *samplingFlags) setFrequency(text string) (err error) {
	if text == "max" {
		f.chosen.Frequency = capture.MaxFrequency()
	} else if f.chosen.Frequency, err = strconv.ParseUint(text, 10, 64); err != nil || f.chosen.Frequency == 0 {
		return errors.New("give a whole number of samples a second, or max")
	}
	return nil
}

func (f *samplingFlags) setBranches(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		kind, err := choose("kinds", name, map[string]abi.BranchSampleType{
			"u": abi.BranchUser, "k": abi.BranchKernel, "hv": abi.BranchHV, "any": abi.BranchAny, "any_call": abi.BranchAnyCall,
			"any_ret": abi.BranchAnyReturn, "ind_call": abi.BranchIndirectCall, "abort_tx": abi.BranchAbortTx, "in_tx": abi.BranchInTx,
			"no_tx": abi.BranchNoTx, "cond": abi.BranchConditional, "ind_jmp": abi.BranchIndirectJump, "call": abi.BranchCall,
			"no_flags": abi.BranchNoFlags, "no_cycles": abi.BranchNoCycles, "save_type": abi.BranchTypeSave, "stack": abi.BranchCallStack,
			"hw_index": abi.BranchHardwareIndex, "priv": abi.BranchPrivilegeSave, "counter": abi.BranchCounters,
		})
		if err != nil {
			return err
		}
		f.chosen.Branches |= kind
	}
	return nil
}

func (f *samplingFlags) setClock(text string) (err error) {
	clocks := map[string]int32{
		"monotonic": unix.CLOCK_MONOTONIC, "mono": unix.CLOCK_MONOTONIC, "monotonic_raw": unix.CLOCK_MONOTONIC_RAW, "raw": unix.CLOCK_MONOTONIC_RAW,
		"realtime": unix.CLOCK_REALTIME, "real": unix.CLOCK_REALTIME, "boottime": unix.CLOCK_BOOTTIME, "boot": unix.CLOCK_BOOTTIME, "tai": unix.CLOCK_TAI,
	}
	if number, err := strconv.ParseInt(text, 10, 32); err == nil && slices.Contains(slices.Collect(maps.Values(clocks)), int32(number)) {
		f.chosen.ClockID = int32(number)
		return nil
	}
	f.chosen.ClockID, err = choose("clocks", strings.TrimPrefix(strings.ToLower(text), "clock_"), clocks)
	return err
}

// setRing rounds up to a power of two, which the kernel requires.
func (f *samplingFlags) setRing(text string) error {
	const maxRing = 2 << 30
	pageSize := int64(os.Getpagesize())
	pages, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		pages, err = parseSize(text)
		pages = (pages-1)/pageSize + 1
	}
	if err != nil || pages < 1 || pages > maxRing/pageSize {
		return errors.New("give a number of pages, or a size up to 2G, as in 512K or 8M")
	}
	f.chosen.RingPages = 1 << bits.Len64(uint64(pages-1))
	return nil
}
