package counting

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// Grouping is how finely counts are kept apart.
type Grouping int

// The groupings.
const (
	Total Grouping = iota
	PerThread
	PerCPU
	PerCore
	PerDie
	PerSocket
	PerNode
)

// String returns the key that perf gives the place in JSON.
func (g Grouping) String() string {
	return [...]string{"", "thread", "cpu", "core", "die", "socket", "node"}[g]
}

// SumsCPUs reports whether a place is a set of CPUs.
func (g Grouping) SumsCPUs() bool { return g > PerCPU }

// Place is where a count was taken.
type Place struct {
	Grouping Grouping
	ID       int    // the tid, CPU, core or node
	Socket   int    // for a core, a die or a socket
	Die      int    // for a core or a die
	Name     string // a thread's
}

// String returns the place as perf prints it.
func (p Place) String() string {
	switch p.Grouping {
	case PerThread:
		return fmt.Sprintf("%s-%d", p.Name, p.ID)
	case PerCPU:
		return fmt.Sprintf("CPU%d", p.ID)
	case PerCore:
		return fmt.Sprintf("S%d-D%d-C%d", p.Socket, p.Die, p.ID)
	case PerDie:
		return fmt.Sprintf("S%d-D%d", p.Socket, p.Die)
	case PerSocket:
		return fmt.Sprintf("S%d", p.Socket)
	case PerNode:
		return fmt.Sprintf("N%d", p.ID)
	}
	return ""
}

func (p Place) compare(q Place) int { return cmp.Or(p.Socket-q.Socket, p.Die-q.Die, p.ID-q.ID) }

// cpuPlace finds the place that a CPU belongs to. cpus is /sys/devices/system/cpu.
func (g Grouping) cpuPlace(cpus fs.FS, cpu int) Place {
	dir := "cpu" + strconv.Itoa(cpu)
	// A level that the machine does not have is missing, or -1.
	id := func(file string) int {
		text, _ := fs.ReadFile(cpus, dir+"/topology/"+file)
		number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return max(number, 0)
	}
	place := Place{Grouping: g}
	switch g {
	case PerCPU:
		place.ID = cpu
	case PerNode:
		if links, _ := fs.Glob(cpus, dir+"/node[0-9]*"); len(links) > 0 {
			place.ID, _ = strconv.Atoi(strings.TrimPrefix(path.Base(links[0]), "node"))
		}
	case PerCore:
		place.ID = id("core_id")
		fallthrough
	case PerDie:
		place.Die = id("die_id")
		fallthrough
	case PerSocket:
		place.Socket = id("physical_package_id")
	}
	return place
}
