package analyze

import (
	"bytes"
	"math"
	"slices"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/perfdata"
)

// deferred joins samples to the user callchains that the kernel writes later, when the thread leaves it.
// Such samples are taken out of their chunks, and come back whole in a chunk of their own.
type deferred struct {
	waiting []waitingSample
	chains  map[cookie]lateChain
	checked bool
}

type cookie struct {
	value uint64
	tid   int32
}

type waitingSample struct {
	cookie
	entry    perfdata.Entry
	record   []byte
	readings []reading
}

type lateChain struct {
	time      uint64
	addresses []uint64
}

func defersChains(event *perfdata.Event) bool { return event.Attr.Has(abi.AttrDeferCallchain) }

func (d *deferred) collect(c *chunk, header *perfdata.Header) {
	if !d.checked && slices.ContainsFunc(header.Events, defersChains) {
		d.chains = map[cookie]lateChain{}
	}
	if d.checked = true; d.chains == nil {
		return
	}
	for i := range c.Others {
		entry := &c.Others[i]
		if abi.RecordType(entry.Type) != abi.RecordCallchainDeferred {
			continue
		}
		layout, record := header.Events[entry.Event].Layout, c.record(entry)
		if late, ok := layout.DeferredCallchain(record); ok {
			origin, _ := layout.Trailer(record)
			d.chains[cookie{late.Cookie, origin.Tid}] = lateChain{entry.Time, late.Callchain.AppendTo(nil)}
		}
	}
	var sample abi.Sample
	c.Samples = slices.DeleteFunc(c.Samples, func(entry perfdata.Entry) bool {
		record := c.record(&entry)
		if !header.Events[entry.Event].Layout.DecodeSample(record, &sample) {
			return false
		}
		n := sample.Callchain.Len()
		if n < 2 || sample.Callchain.At(n-2) != abi.ContextUserDeferred {
			return false
		}
		key := cookie{sample.Callchain.At(n - 1), sample.Tid}
		d.waiting = append(d.waiting, waitingSample{key, entry, bytes.Clone(record), c.readings[entry.Offset]})
		return true
	})
}

// join returns the samples up to a time whose chains have come, or nil. The last call returns all the rest too.
func (d *deferred) join(header *perfdata.Header, until uint64) *chunk {
	joined := &chunk{Batch: new(perfdata.Batch), order: header.Order, readings: readings{}, joined: true}
	var sample abi.Sample
	d.waiting = slices.DeleteFunc(d.waiting, func(w waitingSample) bool {
		late, found := d.chains[w.cookie]
		if w.entry.Time > until || !found && until != math.MaxUint64 {
			return false
		}
		layout := header.Events[w.entry.Event].Layout
		layout.DecodeSample(w.record, &sample)
		chain := sample.Callchain.AppendTo(nil)
		room := (math.MaxUint16 - len(w.record)) / 8
		chain = append(append(chain[:len(chain)-2], abi.ContextUser), late.addresses[:min(len(late.addresses), room)]...)
		sample.Callchain = abi.EncodeWords(header.Order, nil, chain)
		if w.entry.Offset = uint32(len(joined.Data)); w.readings != nil {
			joined.readings[w.entry.Offset] = w.readings
		}
		joined.Samples, joined.Data = append(joined.Samples, w.entry), layout.AppendSample(joined.Data, &sample)
		return true
	})
	for key, late := range d.chains {
		if late.time < until { // its samples came before it
			delete(d.chains, key)
		}
	}
	if len(joined.Samples) == 0 {
		return nil
	}
	return joined
}
