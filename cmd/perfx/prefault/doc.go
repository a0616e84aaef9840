// Package prefault has the kernel back the start of the heap in one call, on another thread, while the libraries'
// init functions run. They and the command line would otherwise take 200 page faults for it, one after another,
// which is a twentieth of the time of 'perfx stat true'.
//
// It imports next to nothing, so that Go runs its init function before theirs.
package prefault
