// Package header prints what a recording says about itself: its features, its events and its build ids.
package header

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/cpulist"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// printer writes comment lines. The buffer keeps the first error until it is flushed.
type printer struct {
	*perfdata.Header
	out *bufio.Writer
}

// line cleans the arguments that are strings, since most come from the recording.
func (p printer) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = safetext.Clean(text)
		}
	}
	fmt.Fprintf(p.out, "# "+format+"\n", args...)
}

// Write prints the header as 'report --header' does. Full adds the long features, as -I does.
func Write(w io.Writer, h *perfdata.Header, full bool) error {
	p := printer{h, bufio.NewWriter(w)}
	p.line("========")
	p.line("captured on    : %s", h.ModTime.Format(time.ANSIC))
	p.line("header version : %d", h.Version)
	p.line("data offset    : %d", h.DataOffset)
	p.line("data size      : %d", h.DataSize)
	p.line("feat offset    : %d", h.DataOffset+h.DataSize)
	const end = "# ========\n#\n"
	if h.Pipe {
		fmt.Fprint(p.out, end)
	}
	missing := ""
	for feature := perfdata.FeatureTracingData; feature < perfdata.FeatureEnd; feature++ {
		switch long := p.longFeature(feature); {
		case !h.Has(feature):
			missing += feature.String() + " "
		case long == nil:
			p.shortFeature(feature)
		case full:
			long()
		default:
			p.line("%s info available, use -I to display", feature)
		}
	}
	if !h.Pipe {
		p.line("missing features: %s", missing)
		fmt.Fprint(p.out, end)
	}
	return p.out.Flush()
}

func (p printer) shortFeature(feature perfdata.Feature) {
	switch feature {
	case perfdata.FeatureHostname:
		p.line("hostname : %s", p.Hostname)
	case perfdata.FeatureOSRelease:
		p.line("os release : %s", p.OSRelease)
	case perfdata.FeatureVersion:
		p.line("perf version : %s", p.PerfVersion)
	case perfdata.FeatureArch:
		p.line("arch : %s", p.Arch)
	case perfdata.FeatureCPUCount:
		p.line("nrcpus online : %d", p.CPUsOnline)
		p.line("nrcpus avail : %d", p.CPUsAvailable)
	case perfdata.FeatureCPUDescription:
		p.line("cpudesc : %s", p.CPUDescription)
	case perfdata.FeatureCPUID:
		p.line("cpuid : %s", p.CPUID)
	case perfdata.FeatureTotalMemory:
		p.line("total memory : %d kB", p.TotalMemoryKB)
	case perfdata.FeatureCommandLine:
		p.line("cmdline : %s ", strings.Join(p.CommandLine, " "))
	case perfdata.FeatureEventDescription:
		p.events()
	case perfdata.FeatureBranchStack:
		p.line("contains samples with branch stack")
	case perfdata.FeaturePMUMappings:
		mappings := join(p.PMUs, ", ", func(pmu perfdata.PMU) string { return fmt.Sprintf("%s = %d", pmu.Name, pmu.Type) })
		p.line("pmu mappings: %s", cmp.Or(mappings, "not available"))
	case perfdata.FeatureGroups:
		for _, e := range p.Events {
			if e.GroupSize > 1 {
				p.line("group: %s", groupText(p.Header, e))
			}
		}
	case perfdata.FeatureAuxtrace:
		p.line("contains AUX area data (e.g. instruction trace)")
	case perfdata.FeatureStat:
		p.line("contains stat data")
	case perfdata.FeatureSampleTime:
		p.line("time of first sample : %s", seconds(p.FirstSample))
		p.line("time of last sample : %s", seconds(p.LastSample))
		p.line("sample duration : %10.3f ms", float64(p.Duration())/1e6)
	case perfdata.FeatureClockID:
		p.line("clockid frequency: %d MHz", p.ClockResolution*1000)
	case perfdata.FeatureBPFPrograms:
		p.bpfPrograms()
	case perfdata.FeatureBTF:
		p.btfs()
	case perfdata.FeatureCompressed:
		p.line("compressed : %s, level = %d, ratio = %d", Word("Unknown Zstd", int(p.Compression.Type), "Unknown"), p.Compression.Level, p.Compression.Ratio)
	case perfdata.FeatureCPUCapabilities:
		p.capabilities("cpu", p.CPUCapabilities)
	case perfdata.FeatureClockData:
		p.clock()
	case perfdata.FeaturePMUCapabilities:
		for _, pmu := range p.PMUCapabilities {
			p.capabilities(pmu.Name, pmu.Capabilities)
		}
	case perfdata.FeatureELFMachine:
		p.line("e_machine : %d", p.ELFMachine)
		p.line("  e_flags : %d", p.ELFFlags)
	case perfdata.FeatureCacheLineSize:
		p.line("cacheline size: %d", p.CacheLineSize)
	}
}

// longFeature returns the printer of a feature that is shown only on request.
func (p printer) longFeature(feature perfdata.Feature) func() {
	switch feature {
	case perfdata.FeatureCPUTopology:
		return p.topology
	case perfdata.FeatureNUMATopology:
		return p.nodes
	case perfdata.FeatureCache:
		return p.caches
	case perfdata.FeatureMemoryTopology:
		return p.memory
	case perfdata.FeatureHybridTopology:
		return p.hybrid
	case perfdata.FeatureCPUDomains:
		return p.domains
	}
	return nil
}

func seconds(nanoseconds uint64) string {
	return fmt.Sprintf("%d.%06d", nanoseconds/1e9, nanoseconds%1e9/1e3)
}

func (p printer) events() {
	for _, e := range p.Events {
		ids := ""
		if len(e.IDs) > 0 {
			ids = ", id = { " + join(e.IDs, ", ", decimal) + " }"
		}
		p.line("event : name = %s, %s, %s", e.Name, ids, JoinFields(AttrFields(e, p.PMUs), " = "))
	}
}

func (p printer) bpfPrograms() {
	programs := p.BPFCode()
	if len(programs) == 0 {
		p.line("bpf_prog_info empty")
	}
	slices.SortStableFunc(programs, func(a, b perfdata.BPFCode) int { return cmp.Compare(a.ID, b.ID) })
	for _, program := range programs {
		if functions := program.Functions; len(functions) == 1 {
			p.line("bpf_prog_info %d: %s addr %#x size %d", program.ID, functions[0].Name, functions[0].Address, functions[0].Size)
			continue
		}
		p.line("bpf_prog_info %d:", program.ID)
		for i, f := range program.Functions {
			p.line("\tsub_prog %d: %s addr %#x size %d", i, f.Name, f.Address, f.Size)
		}
	}
}

func (p printer) btfs() {
	if len(p.BTFs) == 0 {
		p.line("btf info empty")
	}
	for _, btf := range slices.SortedFunc(slices.Values(p.BTFs), func(a, b perfdata.BTF) int { return cmp.Compare(a.ID, b.ID) }) {
		p.line("btf info of id %d", btf.ID)
	}
}

func (p printer) capabilities(pmu string, list []perfdata.Capability) {
	text := join(list, ", ", func(c perfdata.Capability) string { return c.Name + "=" + c.Value })
	p.line("%s pmu capabilities: %s", pmu, cmp.Or(text, "not available"))
}

func (p printer) clock() {
	clock := p.Clock
	name := cmp.Or(map[uint32]string{0: "realtime", 1: "monotonic", 4: "monotonic_raw", 7: "boottime", 11: "tai"}[clock.ID], "(not found)")
	p.line("clockid: %s (%d)", name, clock.ID)
	p.line("reference time: %s = %s (TOD) = %d.%09d (%s)", time.Unix(0, int64(clock.WallTime)).Format(time.DateTime+".000000"),
		seconds(clock.WallTime), clock.Clock/1e9, clock.Clock%1e9, name)
}

func (p printer) topology() {
	t := p.Topology
	for _, level := range []struct {
		name string
		sets []string
	}{{"sockets", t.Sockets}, {"dies", t.Dies}, {"threads", t.Cores}} {
		for _, set := range level.sets {
			p.line("sibling %-7s : %s", level.name, set)
		}
	}
	if len(t.CPUs) == 0 {
		p.line("Core ID and Socket ID information is not available")
	}
	for cpu, place := range t.CPUs {
		die := ""
		if len(t.Dies) > 0 {
			die = fmt.Sprintf(" Die ID %d,", int32(place.Die))
		}
		p.line("CPU %d: Core ID %d,%s Socket ID %d", cpu, int32(place.Core), die, int32(place.Socket))
	}
}

func (p printer) nodes() {
	for _, node := range p.Nodes {
		p.line("node%d meminfo  : total = %d kB, free = %d kB", node.Number, node.TotalKB, node.FreeKB)
		p.line("node%d cpu list : %s", node.Number, node.CPUs)
	}
}

func (p printer) caches() {
	p.line("CPU cache info:")
	for _, cache := range p.Caches {
		p.line(" L%d %-15s %8s [%s]", cache.Level, cache.Type, cache.Size, cache.CPUs)
	}
}

func (p printer) memory() {
	p.line("memory nodes (nr %d, block size %#x):", len(p.Memory.Nodes), p.Memory.BlockSize)
	for _, node := range p.Memory.Nodes {
		var blocks []int
		for i, word := range node.Blocks {
			for ; word != 0; word &= word - 1 {
				blocks = append(blocks, 64*i+bits.TrailingZeros64(word))
			}
		}
		size, units := uint64(len(blocks))*p.Memory.BlockSize, "BKMG"
		for ; size >= 1024 && len(units) > 1 && (size%1024 == 0 || size >= 10240); units = units[1:] {
			size /= 1024
		}
		p.line(" %3d [%d%s]: %s", node.Number, size, units[:1], cpulist.Format(blocks))
	}
}

func (p printer) hybrid() {
	p.line("hybrid cpu system:")
	for _, pmu := range p.HybridPMUs {
		p.line("%s cpu list : %s", pmu.Name, pmu.CPUs)
	}
}

func (p printer) domains() {
	p.line("schedstat version\t: %d", p.Scheduler.Version)
	p.line("Maximum sched domains\t: %d", p.Scheduler.MaxDomains)
	for _, cpu := range p.Scheduler.CPUs {
		p.line("cpu\t\t: %d", cpu.Number)
		p.line("nr_domains\t: %d", len(cpu.Domains))
		for _, domain := range cpu.Domains {
			if p.line("Domain\t\t: %d", domain.Number); domain.Name != "" {
				p.line("Domain name      : %s", domain.Name)
			}
			p.line("Domain cpu map   : %s", domain.Mask)
			p.line("Domain cpu list  : %s", domain.CPUs)
		}
	}
}
