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
	PerCluster
	PerCache
	PerDie
	PerSocket
	PerNode
)

// String returns the key that perf gives the place in JSON.
func (g Grouping) String() string {
	return [...]string{"", "thread", "cpu", "core", "cluster", "cache", "die", "socket", "node"}[g]
}

// SumsCPUs reports whether a place is a set of CPUs.
func (g Grouping) SumsCPUs() bool { return g > PerCPU }

// Place is where a count was taken.
type Place struct {
	Grouping Grouping
	ID       int    // the tid, CPU, core, cluster, cache or node
	Socket   int    // for a socket, or a part of one
	Die      int    // for a die, or a part of one
	Level    int    // a cache's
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
	case PerCluster:
		return fmt.Sprintf("S%d-D%d-CLS%d", p.Socket, p.Die, p.ID)
	case PerCache:
		return fmt.Sprintf("S%d-D%d-L%d-ID%d", p.Socket, p.Die, p.Level, p.ID)
	case PerDie:
		return fmt.Sprintf("S%d-D%d", p.Socket, p.Die)
	case PerSocket:
		return fmt.Sprintf("S%d", p.Socket)
	case PerNode:
		return fmt.Sprintf("N%d", p.ID)
	}
	return ""
}

func (p Place) compare(q Place) int {
	return cmp.Or(p.Socket-q.Socket, p.Die-q.Die, p.Level-q.Level, p.ID-q.ID)
}

// cpuPlace finds the place that a CPU belongs to. cpus is /sys/devices/system/cpu.
func (l *Layout) cpuPlace(cpus fs.FS, cpu int) Place {
	g := l.Grouping
	dir := "cpu" + strconv.Itoa(cpu)
	// A level that the machine does not have is missing, or -1.
	id := func(file string) int { return max(readNumber(cpus, dir+"/topology/"+file), 0) }
	place := Place{Grouping: g}
	switch g {
	case PerCore:
		place.ID = id("core_id")
	case PerCluster:
		place.ID = id("cluster_id")
	case PerCache:
		place.Level, place.ID = findCache(cpus, dir, l.CacheLevel)
	}
	switch g {
	case PerCPU:
		place.ID = cpu
	case PerNode:
		if links, _ := fs.Glob(cpus, dir+"/node[0-9]*"); len(links) > 0 {
			place.ID, _ = strconv.Atoi(strings.TrimPrefix(path.Base(links[0]), "node"))
		}
	case PerCore, PerCluster, PerCache, PerDie:
		place.Die = id("die_id")
		fallthrough
	case PerSocket:
		place.Socket = id("physical_package_id")
	}
	return place
}

// findCache returns a CPU's data cache of a level, or its last if it has none that far out or the level is 0.
func findCache(cpus fs.FS, dir string, wanted int) (level, id int) {
	caches, _ := fs.Glob(cpus, dir+"/cache/index*")
	for _, cache := range caches {
		kind, _ := fs.ReadFile(cpus, cache+"/type")
		if its := readNumber(cpus, cache+"/level"); its > level && (its <= wanted || wanted == 0) && !strings.HasPrefix(string(kind), "Instruction") {
			if level, id = its, readNumber(cpus, cache+"/id"); id < 0 {
				id = readNumber(cpus, cache+"/shared_cpu_list") // where caches have no ids, their first CPUs tell them apart
			}
		}
	}
	return level, id
}

// readNumber returns the number that a file starts with, or -1.
func readNumber(files fs.FS, name string) int {
	number := -1
	text, _ := fs.ReadFile(files, name)
	_, _ = fmt.Sscanf(string(text), "%d", &number)
	return number
}
