package perfdata

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
)

// Feature is the number of an optional section.
type Feature uint32

// The features that Linux perf defines.
const (
	FeatureTracingData Feature = iota + 1
	FeatureBuildID
	FeatureHostname
	FeatureOSRelease
	FeatureVersion
	FeatureArch
	FeatureCPUCount
	FeatureCPUDescription
	FeatureCPUID
	FeatureTotalMemory
	FeatureCommandLine
	FeatureEventDescription
	FeatureCPUTopology
	FeatureNUMATopology
	FeatureBranchStack
	FeaturePMUMappings
	FeatureGroups
	FeatureAuxtrace
	FeatureStat
	FeatureCache
	FeatureSampleTime
	FeatureMemoryTopology
	FeatureClockID
	FeatureDirectory
	FeatureBPFPrograms
	FeatureBTF
	FeatureCompressed
	FeatureCPUCapabilities
	FeatureClockData
	FeatureHybridTopology
	FeaturePMUCapabilities
	FeatureCPUDomains
	FeatureELFMachine
	FeatureCacheLineSize
	FeatureEnd // one past the last

	// featurePortableEnd is one past the last that perf 6.1 knows.
	featurePortableEnd = FeatureCPUDomains
	// featureNotes has no bit in perf's header: only perfx's own directory lists it.
	featureNotes Feature = 256
)

const featureNames = "RESERVED TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID TOTAL_MEM CMDLINE " +
	"EVENT_DESC CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC AUXTRACE STAT CACHE SAMPLE_TIME " +
	"MEM_TOPOLOGY CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED CPU_PMU_CAPS CLOCK_DATA HYBRID_TOPOLOGY PMU_CAPS " +
	"CPU_DOMAIN_INFO E_MACHINE CLN_SIZE"

func (f Feature) String() string {
	if f < FeatureEnd {
		return strings.Fields(featureNames)[f]
	}
	return "feature " + strconv.Itoa(int(f))
}

// featureSet is the header's bitmap.
type featureSet [4]uint64

const featureBits = 256

func (s *featureSet) has(f Feature) bool { return f < featureBits && s[f/64]>>(f%64)&1 != 0 }

func (s *featureSet) add(f Feature) {
	if f < featureBits {
		s[f/64] |= 1 << (f % 64)
	}
}

// decodeFeature reports whether the section made sense.
func (h *Header) decodeFeature(f Feature, section []byte) bool {
	if len(section) > maxFeatureSize {
		return false
	}
	h.present.add(f)
	if len(section) == 0 {
		return true // perf leaves a section empty if it found nothing to say
	}
	c := decoder(h.Order, section)
	if h.moveFeature(c, f); c.failed && f == FeatureCommandLine {
		// OpenHarmony's hiperf writes one string, not a list.
		c, h.CommandLine = decoder(h.Order, section), []string{""}
		c.text(&h.CommandLine[0])
	}
	return !c.failed
}

// encodeFeatures yields, in rising order, the features that have something to say and that perf 6.1 knows, then the notes.
func (h *Header) encodeFeatures() iter.Seq2[Feature, []byte] {
	return func(yield func(Feature, []byte) bool) {
		for f := FeatureTracingData; f <= featurePortableEnd; f++ {
			if f == featurePortableEnd {
				f = featureNotes
			}
			if body, ok := h.encodeFeature(f); ok && !yield(f, body) {
				return
			}
		}
	}
}

// encodeFeature returns false for a feature that has nothing to say.
func (h *Header) encodeFeature(f Feature) ([]byte, bool) {
	if f == FeatureBranchStack {
		return nil, h.Events[0].Attr.HasLatestBranches() // it makes perf report on branches
	}
	full, empty := encoder(h.Order), encoder(h.Order)
	h.moveFeature(full, f)
	new(Header).moveFeature(empty, f)
	return full.bytes, !bytes.Equal(full.bytes, empty.bytes)
}

func (h *Header) moveFeature(c *codec, f Feature) {
	switch f {
	case FeatureTracingData:
		c.raw(&h.TracingData, uint64(len(c.bytes)))
	case FeatureBuildID:
		h.moveBuildIDs(c)
	case FeatureHostname:
		c.text(&h.Hostname)
	case FeatureOSRelease:
		c.text(&h.OSRelease)
	case FeatureVersion:
		c.text(&h.PerfVersion)
	case FeatureArch:
		c.text(&h.Arch)
	case FeatureCPUCount:
		c.u32(&h.CPUsAvailable, &h.CPUsOnline)
	case FeatureCPUDescription:
		c.text(&h.CPUDescription)
	case FeatureCPUID:
		c.text(&h.CPUID)
	case FeatureTotalMemory:
		c.u64(&h.TotalMemoryKB)
	case FeatureCommandLine:
		c.texts(&h.CommandLine)
	case FeatureEventDescription:
		h.moveEvents(c)
	case FeatureCPUTopology:
		h.Topology.move(c, h.CPUsAvailable)
	case FeatureNUMATopology:
		list(c, &h.Nodes, func(n *Node) { c.u32(&n.Number); c.u64(&n.TotalKB, &n.FreeKB); c.text(&n.CPUs) })
	case FeaturePMUMappings:
		list(c, &h.PMUs, func(p *PMU) { c.u32(&p.Type); c.text(&p.Name) })
		if len(h.PMUs) > maxPMUs {
			h.PMUs, c.failed = h.PMUs[:maxPMUs], true
		}
	case FeatureGroups:
		list(c, &h.groups, func(g *group) { c.text(&g.name); c.u32(&g.leader, &g.size) })
	case FeatureCache:
		c.version(1)
		list(c, &h.Caches, func(k *Cache) { c.u32(&k.Level, &k.LineSize, &k.Sets, &k.Ways); c.text(&k.Type, &k.Size, &k.CPUs) })
	case FeatureSampleTime:
		c.u64(&h.FirstSample, &h.LastSample)
	case FeatureMemoryTopology:
		h.Memory.move(c)
	case FeatureClockID:
		c.u64(&h.ClockResolution)
	case FeatureDirectory:
		c.u64(&h.DirectoryVersion)
	case FeatureBPFPrograms:
		list(c, &h.BPFPrograms, func(p *BPFProgram) { p.move(c) })
	case FeatureBTF:
		list(c, &h.BTFs, func(b *BTF) { c.u32(&b.ID); c.blob(&b.Data) })
	case FeatureCompressed:
		z := &h.Compression
		c.u32(&z.Version, &z.Type, &z.Level, &z.Ratio, &z.BufferSize)
	case FeatureCPUCapabilities:
		moveCapabilities(c, &h.CPUCapabilities)
	case FeatureClockData:
		c.version(1)
		c.u32(&h.Clock.ID)
		c.u64(&h.Clock.WallTime, &h.Clock.Clock)
	case FeatureHybridTopology:
		list(c, &h.HybridPMUs, func(p *HybridPMU) { c.text(&p.Name, &p.CPUs) })
	case FeaturePMUCapabilities:
		list(c, &h.PMUCapabilities, func(p *PMUCapabilities) { moveCapabilities(c, &p.Capabilities); c.text(&p.Name) })
	case FeatureCPUDomains:
		h.Scheduler.decode(c)
	case FeatureELFMachine:
		c.u32(&h.ELFMachine, &h.ELFFlags)
	case FeatureCacheLineSize:
		c.u32(&h.CacheLineSize)
	case featureNotes:
		list(c, &h.Notes, func(n *Note) { c.text(&n.Name); c.blob(&n.Value) })
	}
}

func moveCapabilities(c *codec, capabilities *[]Capability) {
	list(c, capabilities, func(k *Capability) { c.text(&k.Name, &k.Value) })
}

// moveEvents moves the events' names, with a second copy of their attrs and ids. The copy is used if the first is lost.
func (h *Header) moveEvents(c *codec) {
	described := h.Events
	count, attrSize := uint32(len(described)), uint32(abi.AttrSizePortable)
	c.u32(&count, &attrSize)
	c.failed = c.failed || attrSize < abi.AttrSizeFirst || count > maxEvents
	repeat(c, &described, uint64(count), func(slot **Event) {
		var attr []byte
		if c.encoding {
			attr = portableAttr(h.Order, (*slot).Attr)
		}
		if c.raw(&attr, uint64(attrSize)); !c.encoding {
			*slot = &Event{Attr: abi.DecodeAttr(h.Order, attr)}
		}
		e := *slot
		ids := uint32(len(e.IDs))
		c.u32(&ids)
		c.text(&e.Name)
		repeat(c, &e.IDs, uint64(ids), func(id *uint64) { c.u64(id) })
	})
	switch {
	case c.encoding || c.failed:
	case len(h.Events) == 0 && !h.Pipe:
		h.Events = described
	default:
		h.described = described
	}
}

func portableAttr(order abi.Order, attr abi.Attr) []byte {
	attr.Size = abi.AttrSizePortable
	return attr.Append(nil, order)
}

// move follows the section's growth: places came in Linux 4.4, and dies in 5.3.
func (t *Topology) move(c *codec, cpus uint32) {
	more := func(have int) bool { return c.encoding && have > 0 || !c.encoding && len(c.bytes) >= 8 }
	c.texts(&t.Sockets)
	c.texts(&t.Cores)
	if !more(len(t.CPUs)) {
		return
	}
	repeat(c, &t.CPUs, uint64(cpus), func(p *CPUPlace) { c.u32(&p.Core, &p.Socket) })
	if !more(len(t.Dies)) {
		return
	}
	c.texts(&t.Dies)
	for i := range t.CPUs {
		c.u32(&t.CPUs[i].Die)
	}
}

func (m *MemoryTopology) move(c *codec) {
	version, count := uint64(1), uint64(len(m.Nodes))
	c.u64(&version, &m.BlockSize, &count)
	repeat(c, &m.Nodes, count, func(n *MemoryNode) {
		c.u64(&n.Number, &n.Bits, &n.Bits) // the node's size, then the bitmap's
		c.failed = c.failed || n.Bits > maxMemoryBlocks
		repeat(c, &n.Blocks, (n.Bits+63)/64, func(word *uint64) { c.u64(word) })
	})
}

// namedDomains is the first version of /proc/schedstat that names its domains.
const namedDomains = 17

// decode has no reverse, since perf 6.1 does not know this feature.
func (s *Scheduler) decode(c *codec) {
	for c.u32(&s.Version, &s.MaxDomains); len(c.bytes) >= 8 && len(s.CPUs) < maxListLength; {
		var cpu SchedulerCPU
		c.u32(&cpu.Number)
		list(c, &cpu.Domains, func(d *Domain) {
			if c.u32(&d.Number); s.Version >= namedDomains {
				c.text(&d.Name)
			}
			c.text(&d.Mask, &d.CPUs)
		})
		if c.failed || len(s.CPUs) > 0 && cpu.Number <= s.CPUs[len(s.CPUs)-1].Number {
			break // a pipe pads the section with zeros
		}
		s.CPUs = append(s.CPUs, cpu)
	}
}

func (p *BPFProgram) move(c *codec) {
	infoSize, dataSize := uint32(len(p.Info)), uint32(len(p.Data))
	c.u32(&infoSize, &dataSize)
	c.u64(&p.Arrays)
	c.raw(&p.Info, uint64(infoSize))
	c.raw(&p.Data, uint64(dataSize))
}
