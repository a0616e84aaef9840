package locate

// Kind says what sort of code an Identity names.
type Kind uint8

// The kinds of code.
const (
	KindFile    Kind = iota // a mapped file
	KindVDSO                // the kernel's shared object in user space
	KindJIT                 // executable memory with no ELF file behind it
	KindMemory              // other memory with no file behind it: a heap, a stack, [vsyscall]
	KindKernel              // a kernel's own text
	KindModule              // a kernel module
	KindKsymbol             // code that the kernel made, such as a BPF program; Path is its one symbol
)

// HasFiles reports whether any file could name this kind of code.
func (k Kind) HasFiles() bool { return k != KindMemory && k != KindKsymbol }

// Identity is all that a recording says about something that was mapped. Equal identities are the same code.
type Identity struct {
	Kind    Kind
	Guest   bool   // the code ran in a virtual machine
	Path    string // as recorded; "[kernel.kallsyms]" for the kernel
	BuildID string // raw bytes, or empty

	// A file that was mapped without a build id.
	Major, Minor      uint32
	Inode, Generation uint64

	// The process that owns JIT code, or the host process of a guest.
	// Born tells a reused pid apart: it is the time of the fork or exec, or 0 if that came before the recording.
	Pid  int32
	Born uint64

	// Where a kernel, module or ksymbol was loaded. The kernel's RefSymbol, usually _text, was at RefAddress.
	// A vDSO with no id at all has the Start and Size of its kernel.
	Start, Size uint64
	RefSymbol   string
	RefAddress  uint64
	KernelID    string // for a module or the vDSO, the build id of its kernel
	Narrow      bool   // a vDSO below 4 GB, which is that of a 32-bit process
}
