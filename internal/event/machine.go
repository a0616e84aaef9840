package event

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/abi"
)

// Machine is where event names are looked up. It reads only what a name needs, and is not safe for concurrent use.
type Machine struct {
	devices fs.FS   // /sys/bus/event_source/devices
	tracing []fs.FS // the places where tracefs may be
	pmus    []*pmu  // nil until they are needed
}

// Host returns this machine. As in perf, SYSFS_PATH names a tree to use in place of /sys.
func Host() *Machine {
	return NewMachine(os.DirFS(cmp.Or(os.Getenv("SYSFS_PATH"), "/sys")))
}

// NewMachine returns the machine that a sysfs tree describes.
func NewMachine(sysfs fs.FS) *Machine {
	under := func(dir string) fs.FS {
		sub, _ := fs.Sub(sysfs, dir) // cannot fail: the paths are valid
		return sub
	}
	return &Machine{
		devices: under("bus/event_source/devices"),
		tracing: []fs.FS{under("kernel/tracing"), under("kernel/debug/tracing")},
	}
}

// pmu is a folder under /sys/bus/event_source/devices.
type pmu struct {
	name       string
	kind       abi.EventType
	cpus       string
	core       bool // it has the generic hardware events
	systemWide bool
	devices    fs.FS
}

func (m *Machine) allPMUs() []*pmu {
	if m.pmus != nil {
		return m.pmus
	}
	m.pmus = []*pmu{}
	for _, name := range fileNames(m.devices, ".") {
		p := &pmu{name: name, devices: m.devices}
		kind, err := strconv.ParseUint(p.read("type"), 10, 32)
		if err != nil {
			continue
		}
		p.kind, p.cpus = abi.EventType(kind), p.read("cpus")
		if p.core = p.cpus != "" || name == "cpu" || name == "cpum_cf"; !p.core {
			p.cpus = p.read("cpumask")
			// Arm's profiling extension and AMD's IBS name their CPUs too, but follow tasks.
			p.systemWide = p.cpus != "" && !strings.HasPrefix(name, "arm_spe") && !strings.HasPrefix(name, "ibs_")
		}
		m.pmus = append(m.pmus, p)
	}
	return m.pmus
}

func (m *Machine) pmusWhere(keep func(*pmu) bool) []*pmu {
	return slices.DeleteFunc(slices.Clone(m.allPMUs()), func(p *pmu) bool { return !keep(p) })
}

func (m *Machine) cores() []*pmu { return m.pmusWhere(func(p *pmu) bool { return p.core }) }

// HasCorePMU reports whether the machine has hardware counters.
func (m *Machine) HasCorePMU() bool { return len(m.cores()) > 0 }

// pmusNamed returns the PMU of that name, or else all that it stands for: imc is uncore_imc_0, uncore_imc_1...
func (m *Machine) pmusNamed(pattern string) []*pmu {
	if exact := m.pmusWhere(func(p *pmu) bool { return p.name == pattern }); len(exact) > 0 {
		return exact
	}
	return m.pmusWhere(func(p *pmu) bool { return standsFor(pattern, p.name) })
}

func standsFor(pattern, pmuName string) bool {
	for _, name := range []string{pmuName, strings.TrimPrefix(pmuName, "uncore_")} {
		if matches(pattern, name) || matches(pattern, strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "_")) {
			return true
		}
	}
	return false
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
	return matched
}

// read returns the text of one of the PMU's files, or nothing.
func (p *pmu) read(name string) string {
	text, _ := fs.ReadFile(p.devices, p.name+"/"+name)
	return strings.TrimSpace(string(text))
}

func (p *pmu) formats() []string { return fileNames(p.devices, p.name+"/format") }

func (p *pmu) aliases() []string {
	return slices.DeleteFunc(fileNames(p.devices, p.name+"/events"), func(name string) bool {
		return slices.Contains([]string{".scale", ".unit", ".per-pkg", ".snapshot"}, path.Ext(name))
	})
}

// alias returns the file name of the PMU's event of that name, in any case, or nothing.
func (p *pmu) alias(name string) string {
	for _, alias := range p.aliases() {
		if strings.EqualFold(alias, name) {
			return alias
		}
	}
	return ""
}

// claim makes an event this PMU's.
func (p *pmu) claim(e Event) Event {
	e.PMU, e.CPUs, e.SystemWide = p.name, p.cpus, p.systemWide
	return e
}

// fileNames returns the sorted names in a folder, or none if it cannot be read.
func fileNames(tree fs.FS, dir string) (names []string) {
	entries, _ := fs.ReadDir(tree, dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
