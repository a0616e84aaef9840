package timeline

import (
	"strings"

	"github.com/perfx/perfx/internal/locate"
)

// Runtime is what a process's other mappings tell about the source of its generated code.
type Runtime struct {
	Engine Engine
	Dump   *locate.Identity // the jitdump file that it announced, or nil
}

// Engine is a kind of runtime.
type Engine uint8

// The runtimes for which perfx can say how to get names.
const (
	UnknownEngine Engine = iota
	Node
	Java
)

type processKey struct {
	pid  int32
	born uint64
}

// noteRuntime links a process's generated code to its runtime, whichever of them is mapped first.
func (t *Timeline) noteRuntime(object *Object, process processKey) {
	runtime := func() *Runtime {
		if t.runtimes[process] == nil {
			t.runtimes[process] = &Runtime{}
		}
		return t.runtimes[process]
	}
	switch name := object.ShortName; {
	case object.Kind == locate.KindJIT:
		if object.Runtime == nil {
			object.Runtime = runtime()
		}
	case name == "node" || name == "nodejs" || strings.HasPrefix(name, "libnode.so"):
		runtime().Engine = Node
	case name == "libjvm.so":
		runtime().Engine = Java
	case strings.HasPrefix(name, "jit-") && locate.IsJITDump(name):
		runtime().Dump = &object.Identity
	}
}
