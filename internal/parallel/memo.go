package parallel

import "sync"

// Memo computes the value of each key once, and those of different keys side by side.
type Memo[K comparable, V any] struct{ entries sync.Map }

type entry[V any] struct {
	sync.Mutex
	known bool
	value V
}

// Get returns the value of a key, which the first call computes. If that faults, the next call tries again.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	held, ok := m.entries.Load(key)
	if !ok {
		held, _ = m.entries.LoadOrStore(key, new(entry[V]))
	}
	e := held.(*entry[V])
	e.Lock()
	defer e.Unlock()
	if !e.known {
		e.value, e.known = compute(), true
	}
	return e.value
}

// Clear forgets every value.
func (m *Memo[K, V]) Clear() { m.entries.Clear() }

// Values visits every value, waiting for those that are being computed.
func (m *Memo[K, V]) Values(yield func(V) bool) {
	m.entries.Range(func(_, held any) bool {
		e := held.(*entry[V])
		e.Lock()
		defer e.Unlock()
		return !e.known || yield(e.value)
	})
}
