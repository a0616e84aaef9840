package export

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/perfx/perfx/internal/parallel"
)

const parquetMagic = "PAR1"

// parquetFile lays out row groups with one page for each column. The library's metadata and encodings do the rest:
// its own writer is left out, because linking it slows the start of every command.
type parquetFile struct {
	words table[string] // that the columns' ids stand for
	rows  int           // not yet written

	out        io.Writer
	offset     int64
	columns    []*column
	footer     format.FileMetaData
	compressor *zstd.Encoder
}

type columnKind int

const (
	numbers    columnKind = iota
	timestamps            // in microseconds, the finest that Spark reads
	words
	wordLists // never empty
)

// column holds its part of the next row group. Any value but a list may be missing.
type column struct {
	name string
	kind columnKind

	numbers []int64
	ids     []int32
	// Levels has, for each row, 1 if it has a value; or for each element of a list, 0 if it is the first.
	levels     []uint8
	dictionary subset
	encoded    []byte
}

func newParquetFile(out io.Writer, columns ...*column) *parquetFile {
	f := &parquetFile{out: out, columns: columns, footer: format.FileMetaData{Version: 2, CreatedBy: "perfx", RowGroups: []format.RowGroup{}}}
	f.compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)) // the option is valid
	f.footer.Schema = []format.SchemaElement{{Name: "samples", NumChildren: thrift.New(int32(len(columns)))}}
	for _, c := range columns {
		f.footer.Schema = append(f.footer.Schema, c.schema()...)
		f.footer.ColumnOrders = append(f.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	return f
}

func (c *column) addNumber(value int64, present bool) {
	if c.levels = append(c.levels, uint8(oneIf(present))); present {
		c.numbers = append(c.numbers, value)
	}
}

func (c *column) addWord(id int32) {
	if c.levels = append(c.levels, uint8(oneIf(id != none))); id != none {
		c.ids = append(c.ids, id)
	}
}

// endList makes a row of the ids that were appended since the last.
func (c *column) endList() {
	for c.levels = append(c.levels, 0); len(c.levels) < len(c.ids); {
		c.levels = append(c.levels, 1)
	}
}

// schema returns the column's nodes, from its outermost.
func (c *column) schema() []format.SchemaElement {
	leaf := format.SchemaElement{Name: c.name, Type: thrift.New(format.Int64), RepetitionType: thrift.New(format.Optional)}
	switch c.kind {
	case timestamps:
		leaf.ConvertedType = thrift.New(deprecated.TimestampMicros)
		leaf.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case words, wordLists:
		leaf.Type, leaf.ConvertedType, leaf.LogicalType.Value = thrift.New(format.ByteArray), thrift.New(deprecated.UTF8), &format.StringType{}
	}
	if c.kind != wordLists {
		return []format.SchemaElement{leaf}
	}
	one := thrift.New(int32(1))
	leaf.Name, leaf.RepetitionType = "element", thrift.New(format.Required)
	return []format.SchemaElement{{
		Name: c.name, RepetitionType: thrift.New(format.Required), NumChildren: one,
		ConvertedType: thrift.New(deprecated.List), LogicalType: format.LogicalType{Value: &format.ListType{}},
	}, {Name: "list", RepetitionType: thrift.New(format.Repeated), NumChildren: one}, leaf}
}

func (f *parquetFile) write(data []byte) error {
	if f.offset == 0 {
		data = append([]byte(parquetMagic), data...)
	}
	f.offset += int64(len(data))
	_, err := f.out.Write(data)
	return err
}

// flush writes the rows so far as a row group.
func (f *parquetFile) flush() error {
	if f.rows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: int64(f.rows), Columns: make([]format.ColumnChunk, len(f.columns))}
	err := parallel.Each(len(f.columns), func(_, i int) error {
		i = len(f.columns) - 1 - i // the last is the longest job
		return f.encode(f.columns[i], &group.Columns[i].MetaData)
	})
	for i := 0; err == nil && i < len(f.columns); i++ {
		c, about := f.columns[i], &group.Columns[i].MetaData
		err = f.write(c.encoded)
		start := f.offset - int64(len(c.encoded))
		if about.DataPageOffset > 0 {
			about.DictionaryPageOffset = start
		}
		about.DataPageOffset, about.TotalCompressedSize = about.DataPageOffset+start, int64(len(c.encoded))
		group.TotalByteSize += about.TotalUncompressedSize
		c.numbers, c.ids, c.levels = c.numbers[:0], c.ids[:0], c.levels[:0]
	}
	f.footer.RowGroups, f.footer.NumRows, f.rows = append(f.footer.RowGroups, group), f.footer.NumRows+group.NumRows, 0
	return err
}

// encode makes a column's pages. The offset of its data is from the first of them.
func (f *parquetFile) encode(c *column, about *format.ColumnMetaData) (err error) {
	nodes := c.schema()
	for _, node := range nodes {
		about.PathInSchema = append(about.PathInSchema, node.Name)
	}
	about.Type, about.Codec, about.NumValues = nodes[len(nodes)-1].Type.V, format.Zstd, int64(len(c.levels))
	about.Statistics.NullCount, c.encoded = int64(len(c.levels)-len(c.ids)-len(c.numbers)), c.encoded[:0]
	data := format.DataPageHeader{
		NumValues: int32(len(c.levels)), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE, Statistics: about.Statistics,
	}
	var values []byte
	switch {
	case len(c.numbers) > 0:
		about.Statistics.MinValue = binary.LittleEndian.AppendUint64(nil, uint64(slices.Min(c.numbers)))
		about.Statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(slices.Max(c.numbers)))
		data.Encoding = format.DeltaBinaryPacked
		values, err = new(delta.BinaryPackedEncoding).EncodeInt64(nil, c.numbers)
	case len(c.ids) > 0:
		if err := f.addDictionary(c, about); err != nil {
			return err
		}
		data.Encoding, about.Encoding = format.RLEDictionary, append(about.Encoding, format.Plain)
		values, err = new(rle.DictionaryEncoding).EncodeInt32(nil, c.ids)
	}
	body := appendLevels(nil, c.levels)
	if c.kind == wordLists { // those said where lists start; these say that every element is there
		body = appendLevels(body, slices.Repeat([]uint8{1}, len(c.levels)))
	}
	about.Encoding, about.DataPageOffset = append(about.Encoding, format.RLE, data.Encoding), int64(len(c.encoded))
	return errors.Join(err, f.addPage(c, about, &format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(data)}, append(body, values...)))
}

// addDictionary renumbers a column's words as they come up in it, and adds the page that lists them.
func (f *parquetFile) addDictionary(c *column, about *format.ColumnMetaData) error {
	c.dictionary.reset()
	for i, id := range c.ids {
		c.ids[i] = c.dictionary.number(id)
	}
	var body []byte
	for _, id := range c.dictionary.members {
		word := f.words.values[id]
		body = append(binary.LittleEndian.AppendUint32(body, uint32(len(word))), word...)
	}
	if len(c.dictionary.members) == 1 { // which lets a query for one host or event skip the group
		about.Statistics.MinValue, about.Statistics.MaxValue = body[4:], body[4:]
	}
	dictionary := format.DictionaryPageHeader{NumValues: int32(len(c.dictionary.members)), Encoding: format.Plain}
	return f.addPage(c, about, &format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(dictionary)}, body)
}

func appendLevels(dst []byte, levels []uint8) []byte {
	encoded, _ := (&rle.Encoding{BitWidth: 1}).EncodeLevels(nil, levels) // the width is valid
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(encoded))), encoded...)
}

func (f *parquetFile) addPage(c *column, about *format.ColumnMetaData, header *format.PageHeader, body []byte) error {
	if len(body) > math.MaxInt32/2 {
		return errors.New("the names in one row group exceed 1 GB; pick fewer samples, or add --no-parameters")
	}
	packed := f.compressor.EncodeAll(body, nil)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(packed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), header)
	c.encoded = append(append(c.encoded, head...), packed...)
	about.TotalUncompressedSize += int64(len(head) + len(body))
	return err
}

// close writes the footer, with one note.
func (f *parquetFile) close(key, value string) error {
	f.footer.KeyValueMetadata = []format.KeyValue{{Key: key, Value: value}}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &f.footer)
	if err != nil {
		return err
	}
	return f.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), parquetMagic...))
}
