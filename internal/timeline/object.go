package timeline

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/locate"
)

// Object is something that was mapped: one for each distinct identity.
type Object struct {
	ID int32 // the index in Timeline.Objects
	locate.Identity

	// The names that perf gives it, as recorded: clean them before printing.
	Name      string
	ShortName string

	Runtime *Runtime // of generated code; otherwise nil
}

// guestKernelPrefix goes on with the guest's pid, if it has one, and a bracket.
const guestKernelPrefix = "[guest.kernel.kallsyms"

// pathKey names a file in the recording's table of build ids.
type pathKey struct {
	guest bool
	pid   int32 // of a guest
	path  string
}

// SetBuildID gives the build id of the later mappings of a path that carry none themselves.
// The pid matters only for a guest's code.
func (t *Timeline) SetBuildID(mode abi.CPUMode, pid int32, file string, id []byte) {
	key := pathKey{guest: mode.IsGuest(), path: file}
	if key.guest {
		key.pid = pid
	}
	if mode.IsKernel() {
		// perf may list the kernel under its vmlinux, and a module under another of its paths.
		if key.path = locate.KernelName; isModule(file) {
			key.path = moduleName(file)
		} else if !key.guest && strings.Contains(path.Base(file), "vmlinux") {
			t.vmlinux = file
		}
	}
	t.buildIDs[key] = string(id)
}

func (t *Timeline) intern(identity locate.Identity) *Object {
	object := t.byIdentity[identity]
	if object == nil {
		identity.Path, identity.BuildID = strings.Clone(identity.Path), strings.Clone(identity.BuildID) // they may be borrowed
		object = &Object{ID: int32(len(t.objects)), Identity: identity, Name: identity.Path, ShortName: path.Base(identity.Path)}
		switch {
		case identity.Kind == locate.KindJIT && !isMemfd(identity.Path):
			object.Name, object.ShortName = locate.JITMapPath(identity.Pid), fmt.Sprintf("[JIT] tid %d", identity.Pid)
		case identity.Kind == locate.KindModule:
			// Where the kernel has an id and a module has none, perf knows the module by its name alone.
			if object.ShortName = moduleName(identity.Path); identity.BuildID == "" && identity.KernelID != "" {
				object.Name = object.ShortName
			}
		case identity.Kind == locate.KindKernel && !identity.Guest && t.vmlinux != "":
			object.Name, object.ShortName = t.vmlinux, "[kernel.vmlinux]"
		}
		t.byIdentity[identity] = object
		t.objects = append(t.objects, object)
	}
	return object
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

func isMemfd(file string) bool { return strings.HasPrefix(file, "/memfd:") }

func isAnonymous(file string) bool {
	return hasAnyPrefix(file, "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]", "[anon:")
}

// IsGenerated reports whether a mapping may hold code that a runtime generated.
func IsGenerated(m *abi.Mmap) bool {
	return m.Prot&abi.ProtExec != 0 && (isAnonymous(m.Path) || isMemfd(m.Path))
}

// userIdentity names a user mapping, in text that is borrowed from it. The process started, or last called exec, at born.
func (t *Timeline) userIdentity(m *abi.Mmap, born uint64) locate.Identity {
	identity := locate.Identity{Path: m.Path, BuildID: abi.Borrow(m.BuildID), Guest: m.Misc.Mode().IsGuest()}
	key := pathKey{guest: identity.Guest, path: m.Path}
	if identity.Guest {
		identity.Pid, key.pid = m.Pid, m.Pid
	}
	if identity.BuildID == "" {
		identity.BuildID = cmp.Or(abi.Borrow(m.ContentID), t.buildIDs[key])
		identity.Major, identity.Minor, identity.Inode, identity.Generation = m.Major, m.Minor, m.Inode, m.Generation
	}
	executable := m.Prot&abi.ProtExec != 0
	switch {
	case executable && isAnonymous(m.Path):
		return locate.Identity{Kind: locate.KindJIT, Path: "//anon", BuildID: string(m.ContentID), Pid: m.Pid, Born: born}
	case executable && isMemfd(m.Path) && (identity.BuildID == "" || locate.IsJITKey(identity.BuildID)):
		return locate.Identity{Kind: locate.KindJIT, Path: m.Path, BuildID: identity.BuildID, Pid: m.Pid, Born: born}
	case strings.HasPrefix(m.Path, "[vdso"):
		identity.Kind, identity.Narrow = locate.KindVDSO, m.Start < 1<<32
		if key.path = "[vdso32]"; identity.Narrow && len(m.BuildID) == 0 {
			identity.BuildID = cmp.Or(t.buildIDs[key], identity.BuildID)
		}
		key.path = locate.KernelName
		if identity.KernelID = t.buildIDs[key]; identity.KernelID == "" && identity.BuildID == "" {
			identity.Start, identity.Size = t.hostKernel.Start, t.hostKernel.Size
		}
	case isAnonymous(m.Path), strings.HasPrefix(m.Path, "["):
		return locate.Identity{Kind: locate.KindMemory, Path: m.Path}
	}
	return identity
}

// kernelIdentity names a mapping in a kernel's space, and reports whether it is one that holds code.
func (t *Timeline) kernelIdentity(m *abi.Mmap) (locate.Identity, bool) {
	identity := locate.Identity{Path: m.Path, BuildID: string(m.BuildID), Guest: m.Misc.Mode().IsGuest(), Start: m.Start, Size: m.Len}
	key := pathKey{guest: identity.Guest, path: locate.KernelName}
	if identity.Guest {
		// perf puts the host's build ids into a guest's mappings, so only those in the table count.
		identity.Pid, key.pid, identity.BuildID = m.Pid, m.Pid, ""
	}
	switch {
	case hasAnyPrefix(m.Path, strings.TrimSuffix(locate.KernelName, "]"), guestKernelPrefix):
		name, symbol, _ := strings.Cut(m.Path, "]")
		identity.Kind, identity.Path, identity.RefSymbol, identity.RefAddress = locate.KindKernel, name+"]", symbol, m.PgOff
	case hasAnyPrefix(m.Path, "/", "[") && m.Start != 0: // zero is an address that was hidden from the recorder
		identity.Kind, key.path = locate.KindModule, moduleName(m.Path)
	default:
		return identity, false
	}
	if identity.BuildID == "" {
		identity.BuildID = t.buildIDs[key]
	}
	if key.path = locate.KernelName; identity.Kind == locate.KindKernel {
		if t.buildIDs[key] = identity.BuildID; !identity.Guest {
			t.hostKernel = identity
		}
	} else {
		identity.KernelID = t.buildIDs[key]
	}
	return identity, true
}

func isModule(file string) bool {
	if strings.HasPrefix(file, "[") {
		return !hasAnyPrefix(file, locate.KernelName, guestKernelPrefix)
	}
	return strings.Contains(path.Base(file), ".ko")
}

// moduleName turns "/lib/modules/…/snd-hda.ko.xz" into "[snd_hda]".
func moduleName(file string) string { return "[" + locate.ModuleName(file) + "]" }
