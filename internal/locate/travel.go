package locate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/perfx/perfx/internal/jit"
	"github.com/perfx/perfx/internal/kallsyms"
	"github.com/perfx/perfx/internal/object"
	"github.com/perfx/perfx/internal/safefile"
)

// Packed is one file of a cache, on its way to another machine.
type Packed struct {
	Entry
	Part Part
	Data []byte // may be mapped
}

// BundleKey is the key of Options.Bundle.
func BundleKey(id string, part Part) string {
	return fmt.Sprintf("%x/%s", strings.TrimRight(id, "\x00"), part)
}

// filedUnder returns an id, or else the one that stands in for it in archives: a hash of what ran, in which recording.
// docs/travel.md gives its recipe, which must not change.
func (f *Found) filedUnder(id string) string {
	if recording := f.finder.origin.Fingerprint; id == "" && recording != "" {
		return ContentID(fmt.Appendf(nil, "%s\n%s\n%d %d %d %d %d", recording, f.Path, f.Pid, f.Born, f.Start, f.Inode, f.Generation))
	}
	return id
}

// Parts returns every file that was found for the object, as a cache would hold them. The jitdump may be nil.
func (f *Found) Parts(jitdump *Identity) (parts []Packed, err error) {
	addText := func(path, id string, part Part, source Source, limit int64) {
		if source.Place != Nowhere {
			text, failure := safefile.Read(source.Path, limit)
			parts, err = append(parts, Packed{Entry{f.filedUnder(id), path}, part, text}), errors.Join(err, failure)
		}
	}
	switch {
	case !f.Kind.HasFiles():
		return nil, nil
	case f.Kind == KindJIT:
		_, source := f.PerfMap()
		if addText(JITName, f.BuildID, PartPerfMap, source, jit.MaxFileSize); jitdump != nil {
			_, source = f.JITDump(jitdump)
			addText(JITName, f.BuildID, PartJITDump, source, jit.MaxFileSize)
		}
		return parts, err
	}
	switch source := f.Symbols(); {
	case source.Kallsyms != nil && f.Kind == KindModule:
		addText(KernelName, f.KernelID, PartKallsyms, source, kallsyms.MaxSize)
	case source.Kallsyms != nil:
		addText(f.Path, f.recordedID(), PartKallsyms, source, kallsyms.MaxSize)
	}
	if f.Code != nil {
		parts = append(parts, Packed{Entry{f.filedUnder(f.recordedID()), f.Path}, f.codePart(), f.Code.Data})
	}
	return append(parts, f.debugParts()...), err
}

// debugParts returns the object's separate debug file, and its .dwp and dwz files.
func (f *Found) debugParts() (parts []Packed) {
	own := Entry{f.filedUnder(f.debugID()), f.Path}
	for _, file := range []*object.File{f.richest().File, f.Debug()} {
		if file != nil && file != f.Code {
			parts = append(parts, Packed{own, PartDebug, file.Data})
			break
		}
	}
	if packages := f.Packages(); len(packages) > 0 {
		parts = append(parts, Packed{own, PartPackage, packages[0].Data})
	}
	if shared := f.Alternate(); shared != nil {
		parts = append(parts, Packed{Entry{Identify(shared), dwzName}, PartDebug, shared.Data})
	}
	return parts
}

// dwzName is the path under which a cache files what dwz took out of several debug files.
const dwzName = "[dwz]"

// debugID is the id under which a cache has the object's debug files.
func (f *Found) debugID() string { return cmp.Or(f.buildID(), f.recordedID()) }

func (f *Found) codePart() Part {
	if f.Kind == KindVDSO {
		return PartVDSO
	}
	return PartELF
}
