package annotation

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/safefile"
	"github.com/perfx/perfx/internal/symbol"
	"github.com/perfx/perfx/internal/timeline"
)

const (
	maxSourceSize     = 64 << 20 // of one file
	maxSourcesSize    = 1 << 30  // of all that are read for one profile
	maxSourceLineSize = 1 << 10  // of what is shown of one line
	maxPathDepth      = 64       // how many suffixes of a path are tried
	maxNamedMissing   = 3        // past these, all missing sources share one note
	maxContext        = 5        // lines with no code of their own, shown before one that has some
)

var errSourceTooLarge = fmt.Errorf("it is past the limit of %d MiB a file, or %d MiB in all", maxSourceSize>>20, maxSourcesSize>>20)

// Moved says where sources are now, as objdump's --prefix and --prefix-strip do.
type Moved struct {
	Prefix string
	Strip  int
}

// candidates returns the places to try for a file, the likeliest first.
func (m Moved) candidates(compiled string) (paths []string) {
	parts := strings.Split(strings.TrimPrefix(path.Clean(compiled), "/"), "/")
	if m.Prefix != "" {
		// Unlike objdump, also move relative paths, which is all that reproducible builds leave.
		moved := filepath.Join(m.Prefix, path.Join(parts[min(m.Strip, len(parts)-1):]...))
		return []string{moved, compiled}
	}
	paths = append(paths, compiled)
	for i := max(len(parts)-maxPathDepth, 0); i < len(parts); i++ {
		paths = append(paths, path.Join(parts[i:]...))
	}
	return slices.Compact(paths)
}

// sourceFile is the outcome of the search for one file.
type sourceFile struct {
	lines []string // nil if it was not found
	note  string
}

// sources reads each source file once for each build that names it.
type sources struct {
	moved   Moved
	files   map[sourceKey]*sourceFile
	size    int64
	missing int
}

type sourceKey struct {
	path, md5 string
	built     int64
}

func (s *sources) file(line symbol.Line, built time.Time) *sourceFile {
	key := sourceKey{line.File, string(line.MD5), built.UnixNano()}
	if s.files == nil {
		s.files = map[sourceKey]*sourceFile{}
	}
	if s.files[key] == nil {
		s.files[key] = s.search(line, built)
	}
	return s.files[key]
}

// search prefers a file that is known to be unchanged to a likelier one that is not.
func (s *sources) search(line symbol.Line, built time.Time) *sourceFile {
	var doubtful *sourceFile
	missing := &sourceFile{note: fmt.Sprintf("the source %s was not found; if it has moved, run in its tree or give --prefix and --prefix-strip", line.File)}
	candidates := s.moved.candidates(line.File)
	if s.moved.Prefix != "" {
		missing.note = fmt.Sprintf("the source %s was not found at %s; check --prefix and --prefix-strip", line.File, candidates[0])
	}
	for i, candidate := range candidates {
		content, modified, err := s.read(candidate)
		if err != nil {
			if errors.Is(err, fs.ErrPermission) || errors.Is(err, errSourceTooLarge) {
				missing.note = fmt.Sprintf("the source %s was not read: %v", line.File, err)
			}
			continue
		}
		file := &sourceFile{lines: strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n")}
		switch {
		case line.MD5 != nil && hasMD5(content, line.MD5):
			return file
		case line.MD5 != nil:
			file.note = fmt.Sprintf("%s differs from the source that was compiled, so the lines shown may be the wrong ones", candidate)
		case !built.IsZero() && modified.After(built):
			file.note = fmt.Sprintf("%s was changed after the program was built, so the lines shown may be the wrong ones", candidate)
			return file
		case i > 0 && s.moved.Prefix == "":
			// Nothing but its name says that this is the same file.
			file.note = fmt.Sprintf("showing %s for the source %s", candidate, line.File)
			return file
		default:
			return file
		}
		if doubtful == nil {
			doubtful = file
		}
	}
	if doubtful != nil {
		return doubtful
	}
	if s.missing++; s.missing > maxNamedMissing {
		missing.note = "more sources were not found, and are shown as FILE:LINE; run in their tree, or give --prefix and --prefix-strip"
	}
	return missing
}

// hasMD5 also accepts a file that has only been checked out with other line ends.
func hasMD5(content, want []byte) bool {
	same, unix := md5.Sum(content), md5.Sum(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
	return bytes.Equal(same[:], want) || bytes.Equal(unix[:], want)
}

func (s *sources) read(name string) (content []byte, modified time.Time, err error) {
	err = safefile.Use(name, func(file *os.File, info fs.FileInfo) error {
		if info.Size() > min(maxSourceSize, maxSourcesSize-s.size) {
			return errSourceTooLarge
		}
		s.size += info.Size()
		// Only as much as the size says: files under /proc say 0, and some of them block.
		content, modified = make([]byte, info.Size()), info.ModTime()
		_, err := io.ReadFull(file, content)
		return err
	})
	return content, modified, err
}

// SourceText returns the text of one line of an object's source, and a note if the file is missing or in doubt.
func (a *Annotator) SourceText(code *timeline.Object, line symbol.Line) (text, note string) {
	built := a.header.ModTime
	if code.Kind != locate.KindJIT {
		built = builtAt(a.resolver.Table(code).Found)
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	file := a.sources.file(line, built)
	if line.Line > 0 && line.Line <= len(file.lines) {
		text = sourceLine(position{}, file.lines[line.Line-1]).Text
	}
	return text, file.note
}

// position is a line of a file.
type position struct {
	file string
	line int
}

// interleave gives each instruction that starts a line that line's text. The first time, it is led in by the lines
// just above it that have no code: a signature, a comment, the start of a statement.
func (a *Annotator) interleave(l *Listing, code *code) {
	taken := map[position]bool{}
	for i := range l.Instructions {
		taken[position{l.Instructions[i].Line.File, l.Instructions[i].Line.Line}] = true
	}
	var previous position
	noted := map[*sourceFile]bool{}
	for i := range l.Instructions {
		in := &l.Instructions[i]
		at := position{in.Line.File, in.Line.Line}
		if at == previous || at.file == "" || at.line <= 0 {
			continue
		}
		previous = at
		if text, ok := code.texts[at]; ok {
			in.Source = []SourceLine{sourceLine(at, text)}
			continue
		}
		file := a.sources.file(in.Line, code.built)
		if file.note != "" && !noted[file] {
			l.Notes, noted[file] = append(l.Notes, file.note), true
		}
		if at.line > len(file.lines) {
			in.Source = []SourceLine{{File: at.file, Number: at.line, Missing: true}}
			continue
		}
		first := at.line
		for first > max(1, at.line-maxContext) && !taken[position{at.file, first - 1}] && strings.TrimSpace(file.lines[first-2]) != "" {
			first--
			taken[position{at.file, first}] = true
		}
		for number := first; number <= at.line; number++ {
			in.Source = append(in.Source, sourceLine(position{at.file, number}, file.lines[number-1]))
		}
	}
}

func sourceLine(at position, text string) SourceLine {
	return SourceLine{File: at.file, Number: at.line, Text: strings.TrimRight(text[:min(len(text), maxSourceLineSize)], " \t\r")}
}
