package symbol

import (
	"fmt"
	"strconv"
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
	FullNames     Names = iota // demangled, with the parameters that tell overloads apart
	ShortNames                 // without them
	MangledNames               // as they are in the file
	EmbeddedNames              // as in the file, but of several at one address, the one that FullNames picks
)

// Demangle returns a linker's name as it is shown.
func (n Names) Demangle(name string) string {
	if n == MangledNames || n == EmbeddedNames || len(name) > maxMangled || !strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_R") {
		return name
	}
	mangled, _, _ := strings.Cut(name, "@")
	var (
		plain string
		err   error
	)
	switch {
	case mangled[1] == 'R':
		plain, err = demangleRust(mangled)
	case n == ShortNames:
		plain, err = demangle.ToString(guardUnderscores(mangled), demangle.MaxLength(maxDemangledBits), demangle.NoParams)
	default:
		plain, err = demangle.ToString(guardUnderscores(mangled), demangle.MaxLength(maxDemangledBits))
	}
	if err != nil || plain == "" {
		return name
	}
	return plain + name[len(mangled):]
}

// guardUnderscores works around the library, which drops the first underscore of each part of a legacy Rust name,
// where Rust drops only one that precedes an escape. It gives such parts another.
func guardUnderscores(mangled string) string {
	const hashPart = len("17h0123456789abcdef")
	rest, nested := strings.CutPrefix(mangled, "_ZN")
	if !nested || !strings.Contains(rest, "17h") {
		return mangled
	}
	guarded := []byte("_ZN")
	for !strings.HasPrefix(rest, "17h") || len(rest) <= hashPart || rest[hashPart] != 'E' {
		after := strings.TrimLeft(rest, "0123456789")
		length, err := strconv.Atoi(rest[:len(rest)-len(after)])
		if err != nil || length > len(after) {
			return mangled
		}
		part := after[:length]
		if strings.HasPrefix(part, "_") {
			part = "_" + part
		}
		guarded, rest = append(strconv.AppendInt(guarded, int64(len(part)), 10), part...), after[length:]
	}
	return string(guarded) + rest
}

// demangleRust works around the library, which reads a closure's empty name, "0", and the length of the next name as
// one number: "012unit_variant" becomes {closure:unit_variant#0}. A separator after the 0 cures that, but back
// references count bytes, so the name lends one and is put back afterwards.
func demangleRust(mangled string) (string, error) {
	const misread, maxCures = "{closure:", 8
	var restore []string
	for cures := 0; ; cures++ {
		plain, err := demangle.ToString(mangled, demangle.MaxLength(maxDemangledBits))
		if err != nil && cures == 0 {
			// With nothing after it, the misread name is an error. The crate that may end a name is not printed.
			mangled, _, _ = strings.Cut(mangled, ".")
			mangled += "C1x"
			plain, err = demangle.ToString(mangled, demangle.MaxLength(maxDemangledBits))
		}
		_, after, found := strings.Cut(plain, misread)
		name, _, _ := strings.Cut(after, "#")
		if !found || len(name) < 3 || cures == maxCures {
			return strings.NewReplacer(restore...).Replace(plain), err
		}
		length, standIn := strconv.Itoa(len(name)), strings.Repeat(string(rune('Q'+cures)), len(name)-1)
		mangled = strings.ReplaceAll(mangled, "0"+length+name, fmt.Sprintf("0_%0*d%s", len(length), len(standIn), standIn))
		restore = append(restore, "}::"+standIn, "}::"+name)
	}
}
