package event

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/perfx/perfx/internal/abi"
)

// Machine is where event names are looked up. It reads only what a name needs.
type Machine struct {
	devices fs.FS   // /sys/bus/event_source/devices
	tracing []fs.FS // the places where tracefs may be
	// A server has hundreds of PMUs, and most commands need only the cores.
	cores, allPMUs func() []*pmu
	preferred      []*pmu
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
	m := &Machine{
		devices: under("bus/event_source/devices"),
		tracing: []fs.FS{under("kernel/tracing"), under("kernel/debug/tracing")},
	}
	m.cores = sync.OnceValue(func() []*pmu { return m.readPMUs(true) })
	m.allPMUs = sync.OnceValue(func() []*pmu { return slices.Concat(m.cores(), m.readPMUs(false)) })
	return m
}

// pmu is a folder under /sys/bus/event_source/devices.
type pmu struct {
	name       string
	kind       abi.EventType
	cpus       string
	core       bool // it has the generic hardware events
	systemWide bool
	devices    fs.FS
	aliases    func() []string // the names of its events
}

// readPMUs reads the cores' PMUs, or else the others.
func (m *Machine) readPMUs(cores bool) (pmus []*pmu) {
	for _, name := range fileNames(m.devices, ".") {
		_, noCPUs := fs.Stat(m.devices, name+"/cpus")
		p := &pmu{name: name, devices: m.devices, core: noCPUs == nil || name == "cpu" || name == "cpum_cf"}
		if p.core != cores {
			continue
		}
		kind, err := strconv.ParseUint(p.read("type"), 10, 32)
		if err != nil {
			continue
		}
		if p.kind = abi.EventType(kind); p.core {
			p.cpus = p.read("cpus")
		} else {
			p.cpus = p.read("cpumask")
			// Arm's profiling extension and AMD's IBS name their CPUs too, but follow tasks.
			p.systemWide = p.cpus != "" && !strings.HasPrefix(name, "arm_spe") && !strings.HasPrefix(name, "ibs_")
		}
		p.aliases = sync.OnceValue(p.readAliases)
		pmus = append(pmus, p)
	}
	return pmus
}

func (m *Machine) pmusWhere(keep func(*pmu) bool) []*pmu {
	return slices.DeleteFunc(slices.Clone(m.allPMUs()), func(p *pmu) bool { return !keep(p) })
}

// Prefer makes a name that several PMUs have stand for the events of one, such as cpu_core or just core, if that has it.
func (m *Machine) Prefer(name string) error {
	if m.preferred = slices.Concat(m.pmusNamed(name), m.pmusNamed("cpu_"+name)); len(m.preferred) == 0 {
		return fmt.Errorf("this machine has no PMU %q; see /sys/bus/event_source/devices", name)
	}
	return nil
}

func (m *Machine) narrow(pmus []*pmu) []*pmu {
	if chosen := slices.DeleteFunc(slices.Clone(m.preferred), func(p *pmu) bool { return !slices.Contains(pmus, p) }); len(chosen) > 0 {
		return chosen
	}
	return pmus
}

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

func (p *pmu) readAliases() []string {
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
