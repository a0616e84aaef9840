package archive

import (
	"bufio"
	"bytes"
	"io"

	"github.com/dsnet/compress/bzip2"

	"github.com/perfx/perfx/internal/parallel"
)

// bzip2Block is the most that bzip2 sorts at once, so cutting there costs no compression.
const bzip2Block = 900_000

// bzip2Writer compresses on every core, as a series of streams. Every bzip2 reader takes that as one.
type bzip2Writer struct{ *bufio.Writer }

func newBzip2Writer(out io.Writer) bzip2Writer {
	const blocksAtOnce = 4 // for each worker
	streams := &bzip2Streams{parallel.NewPrinter(out), make([]*bzip2.Writer, parallel.Workers())}
	return bzip2Writer{bufio.NewWriterSize(streams, blocksAtOnce*bzip2Block*parallel.Workers())}
}

func (w bzip2Writer) Close() error { return w.Flush() }

type bzip2Streams struct {
	printer     *parallel.Printer
	compressors []*bzip2.Writer // by worker
}

func (s *bzip2Streams) Write(data []byte) (int, error) {
	return len(data), s.printer.Print((len(data)+bzip2Block-1)/bzip2Block, func(dst []byte, worker, index int) []byte {
		// None of this can fail: the level is valid, and the output is memory.
		out := bytes.NewBuffer(dst)
		if s.compressors[worker] == nil {
			s.compressors[worker], _ = bzip2.NewWriter(out, &bzip2.WriterConfig{Level: bzip2.BestCompression})
		}
		compressor := s.compressors[worker]
		_ = compressor.Reset(out)
		_, _ = compressor.Write(data[index*bzip2Block : min(len(data), (index+1)*bzip2Block)])
		_ = compressor.Close()
		return out.Bytes()
	})
}
