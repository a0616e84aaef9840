package capture

import (
	"os"
	"slices"
	"strings"
)

// Mount is a line of /proc/self/mountinfo.
type Mount struct {
	Type    string
	Point   string
	Root    string   // the folder of the file system that is seen at Point
	Options []string // of the file system
}

// Mounts lists what is mounted. Unlike a look at the places themselves, it sets off no automount.
func Mounts() (mounts []Mount) {
	text, _ := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	for line := range strings.Lines(string(text)) {
		before, after, _ := strings.Cut(line, " - ")
		if place, system := strings.Fields(before), strings.Fields(after); len(place) > 4 && len(system) > 1 {
			mounts = append(mounts, Mount{system[0], unescape(place[4]), unescape(place[3]), strings.Split(system[len(system)-1], ",")})
		}
	}
	return mounts
}

// HasController reports whether the mount is a version 1 cgroup hierarchy with that controller.
func (m *Mount) HasController(name string) bool {
	return m.Type == "cgroup" && slices.Contains(m.Options, name)
}
