package perfdata

import "github.com/perfx/perfx/internal/abi"

// fileContainer keeps a file valid between any two system calls. perf wants its table of features straight after the
// data, where the next block goes, so the header disowns the table before it is overwritten.
type fileContainer struct {
	file   File
	header *Header
	fixed  fileHeader
	own    preamble
	first  featureList // the features as they were at the start, which lie before the data
	last   featureList // as they were at the end
	end    int64
}

// featureList is a set of features that has been laid out.
type featureList struct {
	set              featureSet
	table, directory []byte // as perf and as perfx list them
}

func newFileContainer(file File, h *Header) (*fileContainer, error) {
	f := &fileContainer{file: file, header: h}
	start, attrs := encoder(h.Order), encoder(h.Order)
	start.bytes = make([]byte, fileHeaderSize+preambleSize)
	for _, e := range h.Events {
		ids := section{uint64(len(start.bytes)), 8 * uint64(len(e.IDs))}
		repeat(start, &e.IDs, 0, func(id *uint64) { start.u64(id) })
		attrs.bytes = append(attrs.bytes, portableAttr(h.Order, e.Attr)...)
		ids.move(attrs)
	}
	f.fixed = fileHeader{size: fileHeaderSize, attrStride: abi.AttrSizePortable + sectionSize}
	f.fixed.attrs = section{uint64(len(start.bytes)), uint64(len(attrs.bytes))}
	start.bytes, f.first = h.appendFeatures(append(start.bytes, attrs.bytes...), 0)
	start.bytes = f.appendDirectory(start.bytes, 0, f.first)
	start.u64(&f.own.directory.size)
	f.fixed.data.offset = uint64(len(start.bytes))
	copy(start.bytes, f.encodeHeader())
	return f, f.writeAt(start.bytes, 0)
}

// appendFeatures lays the features out at the end of dst, which will be at offset base in the file.
func (h *Header) appendFeatures(dst []byte, base uint64) ([]byte, featureList) {
	var set featureSet
	table, directory := encoder(h.Order), encoder(h.Order)
	for feature, body := range h.encodeFeatures() {
		entry := directoryEntry{feature, checksum(body), section{base + uint64(len(dst)), uint64(len(body))}}
		dst = append(append(dst, body...), make([]byte, -len(body)&7)...)
		if entry.move(directory); feature < featureBits {
			set.add(feature)
			entry.section.move(table)
		}
	}
	return dst, featureList{set, table.bytes, directory.bytes}
}

func (f *fileContainer) appendDirectory(dst []byte, base uint64, features featureList) []byte {
	f.own.directory = section{base + uint64(len(dst)), uint64(len(features.directory))}
	f.own.directorySum = checksum(features.directory)
	return append(dst, features.directory...)
}

func (f *fileContainer) encodeHeader() []byte {
	c := encoder(f.header.Order)
	c.bytes = encodeMagic(f.header.Order)
	f.fixed.move(c)
	f.own.data = f.fixed.data
	return appendChecked(c.bytes, c.order, preambleMagic, f.own.move)
}

func encodeMagic(order abi.Order) []byte {
	if order == abi.BigEndian {
		return []byte(magicSwapped)
	}
	return []byte(magic)
}

func (f *fileContainer) writeAt(b []byte, offset uint64) error {
	n, err := f.file.WriteAt(b, int64(offset))
	f.end = max(f.end, int64(offset)+int64(n))
	return err
}

// commit rewrites the header. It lies within one page, so a signal cannot tear it.
func (f *fileContainer) commit(features featureSet) error {
	f.fixed.features = features
	return f.writeAt(f.encodeHeader(), 0)
}

func (f *fileContainer) append(block []byte) error {
	if f.fixed.features != (featureSet{}) {
		if err := f.commit(featureSet{}); err != nil {
			return err
		}
	}
	if err := f.writeAt(block, f.fixed.data.end()); err != nil {
		return err
	}
	f.fixed.data.size += uint64(len(block))
	return f.commit(featureSet{})
}

func (f *fileContainer) publish() error {
	if f.fixed.features == f.first.set {
		return nil
	}
	if err := f.writeAt(f.first.table, f.fixed.data.end()); err != nil {
		return err
	}
	return f.commit(f.first.set)
}

func (f *fileContainer) finish(seal []byte) error {
	err := f.append(seal)
	if err == nil {
		err = f.writeLastFeatures()
	}
	if err != nil {
		_ = f.publish() // on a full disk there may still be room for this much
	}
	return err
}

func (f *fileContainer) writeLastFeatures() error {
	base, before := f.fixed.data.end(), f.own
	_, draft := f.header.appendFeatures(nil, 0)
	tail, last := f.header.appendFeatures(make([]byte, len(draft.table)), base)
	copy(tail, last.table)
	tail = f.appendDirectory(tail, base, last)
	if err := f.writeAt(tail, base); err != nil {
		f.own = before
		return err
	}
	f.last = last
	if err := f.commit(last.set); err != nil {
		return err
	}
	if end := int64(base) + int64(len(tail)); f.end > end { // a block that did not fit left its start behind
		f.end = end
		return f.file.Truncate(end)
	}
	return nil
}

// replaceNotes appends the notes and another directory, and only then points the header at it.
func (f *fileContainer) replaceNotes() error {
	base, before := uint64(f.end), f.own
	body, _ := f.header.encodeFeature(featureNotes)
	directory := encoder(f.header.Order)
	for c := decoder(f.header.Order, f.last.directory); len(c.bytes) > 0; {
		var entry directoryEntry
		if entry.move(c); entry.feature != featureNotes {
			entry.move(directory)
		}
	}
	entry := directoryEntry{featureNotes, checksum(body), section{base, uint64(len(body))}}
	entry.move(directory)
	tail := f.appendDirectory(append(body, make([]byte, -len(body)&7)...), base, featureList{directory: directory.bytes})
	if err := f.writeAt(tail, base); err != nil {
		f.own, f.end = before, int64(base)
		_ = f.file.Truncate(f.end) // nothing refers to the bytes past it
		return err
	}
	return f.commit(f.last.set)
}

func (f *fileContainer) size() int64 { return f.end }
