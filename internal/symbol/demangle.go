package symbol

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// maxMangled bounds the demangler's recursion. Longer names are shown as they are.
	maxMangled = 16 << 10
	// maxDemangledBits cuts a demangled name at 64 KiB: back references can double its length with every few bytes.
	maxDemangledBits = 16
)

// Names says how C++ and Rust names are shown.
type Names uint8

// The ways to show a name.
const (
	ShortNames   Names = iota // demangled, without parameters
	FullNames                 // with parameters, as under -v
	MangledNames              // as they are in the file
)

// Demangle returns a linker's name as it is shown.
func (n Names) Demangle(name string) string {
	if n == MangledNames || len(name) > maxMangled || !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") {
		return name
	}
	options := []demangle.Option{demangle.MaxLength(maxDemangledBits)}
	if n == ShortNames {
		options = append(options, demangle.NoParams)
	}
	mangled, _, _ := strings.Cut(name, "@")
	plain, err := demangle.ToString(mangled, options...)
	if err != nil {
		return name
	}
	return plain + name[len(mangled):]
}
