package perfdata

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/perfx/perfx/internal/cpulist"
)

const (
	cpuDirectory = "/sys/devices/system/cpu"
	pmuDirectory = "/sys/bus/event_source/devices"
)

// DescribeMachine fills in the features that describe this machine. What cannot be read is left out.
func (f *Features) DescribeMachine() {
	var names unix.Utsname
	if unix.Uname(&names) == nil {
		f.Hostname = unix.ByteSliceToString(names.Nodename[:])
		f.OSRelease = unix.ByteSliceToString(names.Release[:])
		f.Arch = unix.ByteSliceToString(names.Machine[:])
	}
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil {
		f.TotalMemoryKB = system.Totalram * uint64(system.Unit) >> 10
	}
	f.describeProcessor()
	f.describeTopology()
	pmus, _ := os.ReadDir(pmuDirectory)
	for _, pmu := range pmus {
		if number, err := strconv.ParseUint(readLine(pmuDirectory, pmu.Name(), "type"), 10, 32); err == nil {
			f.PMUs = append(f.PMUs, PMU{uint32(number), pmu.Name()})
		}
	}
}

func readLine(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(content))
}

func (f *Features) describeProcessor() {
	f.CPUID = readLine(cpuDirectory, "cpu0/regs/identification/midr_el1")
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return
	}
	defer file.Close()
	first := map[string]string{}
	for lines := bufio.NewScanner(file); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		first[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	if f.CPUDescription = first["model name"]; first["vendor_id"] != "" {
		f.CPUID = strings.Join([]string{first["vendor_id"], first["cpu family"], first["model"], first["stepping"]}, ",")
	}
}

func (f *Features) describeTopology() {
	present, _ := cpulist.Parse(readLine(cpuDirectory, "present"))
	online, _ := cpulist.Parse(readLine(cpuDirectory, "online"))
	if len(present) == 0 || len(online) == 0 {
		return
	}
	f.CPUsAvailable, f.CPUsOnline = uint32(max(slices.Max(present), slices.Max(online))+1), uint32(len(online))
	const absent = ^uint32(0)
	t := Topology{CPUs: slices.Repeat([]CPUPlace{{absent, absent, absent}}, int(f.CPUsAvailable))}
	// A level's files are read for one CPU of each set only, which keeps the start short on a large machine.
	describe := func(sets *[]string, setFile, idFile string, field func(*CPUPlace) *uint32) {
		done := map[int]bool{}
		for _, cpu := range online {
			if done[cpu] {
				continue
			}
			directory := filepath.Join(cpuDirectory, "cpu"+strconv.Itoa(cpu), "topology")
			set := readLine(directory, setFile)
			members, _ := cpulist.Parse(set)
			id, err := strconv.Atoi(readLine(directory, idFile))
			if err != nil || len(members) == 0 || slices.Max(members) >= len(t.CPUs) {
				return
			}
			*sets = append(*sets, set)
			for _, member := range members {
				done[member], *field(&t.CPUs[member]) = true, uint32(id)
			}
		}
	}
	describe(&t.Sockets, "core_siblings_list", "physical_package_id", func(p *CPUPlace) *uint32 { return &p.Socket })
	describe(&t.Dies, "die_cpus_list", "die_id", func(p *CPUPlace) *uint32 { return &p.Die })
	describe(&t.Cores, "thread_siblings_list", "core_id", func(p *CPUPlace) *uint32 { return &p.Core })
	if len(t.Sockets) > 0 && len(t.Cores) > 0 {
		f.Topology = t
	}
}
