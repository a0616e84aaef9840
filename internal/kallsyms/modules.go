package kallsyms

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// Module is one line of /proc/modules. Start is zero if the kernel hides its addresses.
type Module struct {
	Name        string
	Start, Size uint64
}

// ParseModules reads lines of the form "NAME SIZE USERS USED-BY STATE ADDRESS [(TAINTS)]".
func ParseModules(text []byte) ([]Module, error) {
	const addressField = 5
	var modules []Module
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte(byteOrderMark))) {
		number++
		var fields [][]byte
		for field := range bytes.FieldsSeq(line) {
			if fields = append(fields, field); len(fields) > addressField {
				break
			}
		}
		if len(fields) == 0 {
			continue
		}
		if len(fields) > addressField {
			size, err := strconv.ParseUint(string(fields[1]), 10, 64)
			if start, _, ok := cutHex(fields[addressField]); ok && err == nil {
				modules = append(modules, Module{string(fields[0]), start, size})
				continue
			}
		}
		return nil, fmt.Errorf("line %d is not NAME SIZE USERS USED-BY STATE ADDRESS, as in /proc/modules: %.60q", number, line)
	}
	return modules, nil
}

// PlacedModules returns the modules whose addresses are shown, in order of address and with no overlaps.
func PlacedModules(modules []Module) []Module {
	placed := slices.DeleteFunc(slices.Clone(modules), func(m Module) bool { return m.Start == 0 })
	slices.SortFunc(placed, func(a, b Module) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(placed); i++ {
		// The size counts the module's data too, which since Linux 6.4 lies elsewhere.
		placed[i-1].Size = min(placed[i-1].Size, placed[i].Start-placed[i-1].Start)
	}
	return placed
}
