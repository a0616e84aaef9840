package parallel

import "sync"

// Memo computes the value of each key once, and those of different keys side by side.
type Memo[K comparable, V any] struct{ values sync.Map }

// Get returns the value of a key, which the first call computes.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	value, ok := m.values.Load(key)
	if !ok {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(compute))
	}
	return value.(func() V)()
}

// Clear forgets every value.
func (m *Memo[K, V]) Clear() { m.values.Clear() }

// Values visits every value, waiting for those that are being computed.
func (m *Memo[K, V]) Values(yield func(V) bool) {
	m.values.Range(func(_, value any) bool { return yield(value.(func() V)()) })
}
