// The tests know these line numbers.
package main

var sink uint32

func leaf() {
	for i := 0; i < 400_000_000; i++ {
		sink = sink*3 + 1
	}
}

func middle() { leaf() } // line 12

//go:noinline
func outer() { middle() } // line 15

func main() { outer() }
