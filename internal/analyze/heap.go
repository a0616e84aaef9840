package analyze

import "sync"

// ballastBytes count as live heap although their pages are never touched, and so cost nothing.
// A pass allocates little garbage, so this spares a small one every collection, and a large one the early ones.
const ballastBytes = 16 << 20

var ballast = sync.OnceValue(func() []byte { return make([]byte, ballastBytes) })
