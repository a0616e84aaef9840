// Cgowork spends its time in C, or in Go called back from C. Usage: cgowork call|callback
package main

// void c_outer(int call_back);
import "C"

import "os"

var sink int

//export goCallback
func goCallback() { sink = leaf() }

//go:noinline
func leaf() (hash int) {
	for i := range 250_000_000 {
		hash = hash*65599 + (i ^ hash>>7)
	}
	return hash
}

//go:noinline
func caller(callBack C.int) { C.c_outer(callBack) }

func main() { caller(map[string]C.int{"call": 0, "callback": 1}[os.Args[1]]) }
