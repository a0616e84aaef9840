package main

// growStack has the main goroutine's stack grow once, while it has few frames. Each growth looks up every frame in
// the binary's tables, and the page faults of doing so deep inside a command show in the time of 'perfx stat true'.
//
//go:noinline
func growStack(at int) byte {
	var room [24 << 10]byte
	room[at]++
	return room[at/2]
}
