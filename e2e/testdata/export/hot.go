// Mix is too large to inline, unless a profile says that its call is hot. The tests know these line numbers.
package main

var sink uint64

func step(x uint64) uint64 { return x*6364136223846793005 + 1 } // line 6

func mix(x uint64) uint64 { // line 8
	for range 50 {
		x = step(x) ^ x>>3 ^ x<<5 ^ x>>7 ^ x<<11 ^ x>>13 ^ x<<17 ^ x>>19 // line 10
		x = x + x>>2 + x<<4 + x>>6 + x<<8 + x>>10 + x<<12 + x>>14 + x<<16
		x = x - x>>1 - x<<9 - x>>15 - x<<21 - x>>23 - x<<25 - x>>27 - x<<29
	}
	return x
}

func main() {
	for range 1_000_000 {
		sink = mix(sink) // line 19
	}
}
