package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/locate"
)

const (
	hexID = "0123456789abcdef"
	rawID = "\x01\x23\x45\x67\x89\xab\xcd\xef"
	link  = ".build-id/01/23456789abcdef"
)

// tarOf makes a plain archive. A name "A -> B" is a symbolic link, and "A => B" a hard one.
func tarOf(names ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range names {
		header, content := &tar.Header{Name: name, Mode: 0o4777, Size: 3}, "new"
		for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
			if from, to, isLink := strings.Cut(name, arrow); isLink {
				header, content = &tar.Header{Name: from, Linkname: to, Typeflag: kind}, ""
			}
		}
		_ = w.WriteHeader(header)
		_, _ = io.WriteString(w, content)
	}
	_ = w.Close()
	return out.Bytes()
}

// site is a directory with a cache, and a neighbour that must stay empty.
type site struct {
	dir   string
	cache locate.Cache
}

func newSite(t testing.TB) site {
	dir := t.TempDir()
	s := site{dir, locate.Cache{Dir: filepath.Join(dir, "cache")}}
	for _, name := range []string{"cache", "outside"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s site) unpack(t testing.TB, content []byte) (Unpacked, error) {
	t.Helper()
	name := filepath.Join(s.dir, "archive")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := Unpack(name, s.cache)
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, _ error) error {
		info, statErr := entry.Info()
		switch relative, _ := filepath.Rel(s.dir, path); {
		case relative == "." || relative == "archive" || relative == "outside" || statErr != nil:
		case relative != "cache" && !strings.HasPrefix(relative, "cache/"):
			t.Errorf("%s was written outside the cache", relative)
		case entry.Type() != fs.ModeSymlink && info.Mode()&^fs.ModeDir&^0o700 != 0:
			t.Errorf("%s has mode %v", relative, info.Mode())
		}
		return nil
	})
	return result, err
}

func TestUnpackStaysInTheCache(t *testing.T) {
	for name, c := range map[string]struct {
		planted string // a link to the outside that the cache has already
		members []string
		added   int
		refused bool
	}{
		"ordinary":            {members: []string{link + " -> ../../bin/a/" + hexID, "./bin/a/" + hexID + "/elf", "bin/a/" + hexID + "/probes"}, added: 1},
		"perf before 4.8":     {members: []string{"bin/a/" + hexID}, added: 1},
		"dot dot":             {members: []string{"../outside/" + hexID + "/elf"}, refused: true},
		"absolute":            {members: []string{"/" + hexID + "/elf"}, refused: true},
		"through its link":    {members: []string{"bin -> ../outside", "bin/" + hexID + "/elf"}, added: 1},
		"through an id link":  {members: []string{link + " -> ../../../outside", link + "/elf", "a/" + hexID + "/elf"}, added: 1},
		"among the links":     {members: []string{link + "/" + hexID + "/elf"}},
		"hard link":           {members: []string{"a/" + hexID + "/elf => ../archive"}},
		"planted directory":   {planted: "bin", members: []string{"bin/a/" + hexID + "/elf"}, refused: true},
		"planted id":          {planted: link, members: []string{"bin/a/" + hexID + "/elf"}, refused: true},
		"planted link folder": {planted: ".build-id", members: []string{"bin/a/" + hexID + "/elf"}, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			if path := filepath.Join(s.cache.Dir, c.planted); c.planted != "" {
				_ = os.MkdirAll(filepath.Dir(path), 0o700)
				if err := os.Symlink(filepath.Join(s.dir, "outside"), path); err != nil {
					t.Fatal(err)
				}
			}
			result, err := s.unpack(t, tarOf(c.members...))
			if _, found := s.cache.Lookup(rawID, locate.PartELF); result.Added != c.added || (err != nil) != c.refused || found != (c.added > 0) {
				t.Errorf("got %+v, %v; the part is there: %t", result, err, found)
			}
		})
	}
}

func TestUnpackKeepsWhatTheCacheHas(t *testing.T) {
	s := newSite(t)
	for _, part := range []locate.Part{locate.PartELF, locate.PartKallsyms} {
		if err := s.cache.Add("/a", rawID, part, strings.NewReader("x")); err != nil {
			t.Fatal(err)
		}
		result, err := s.unpack(t, tarOf("b/"+hexID+"/"+string(part)))
		path, _ := s.cache.Lookup(rawID, part)
		if content, _ := os.ReadFile(path); err != nil || result.Known != 1 || string(content) != "x" {
			t.Errorf("%s: got %+v, %v, and the content %q", part, result, err, content)
		}
	}
}

func TestLimits(t *testing.T) {
	var huge bytes.Buffer
	_ = tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a/" + hexID + "/elf", Size: 1 << 40})
	compressor, _ := zstd.NewWriter(nil)
	// What follows the end of a tar file counts too.
	endless := append(compressor.EncodeAll(tarOf("a"), nil), bytes.Repeat(compressor.EncodeAll(make([]byte, 8<<20), nil), 40)...)
	for want, content := range map[string][]byte{
		"inflates to more": huge.Bytes(),
		"times its size":   endless,
		"name is longer":   tarOf(strings.Repeat("a/", maxNameLength) + hexID + "/elf"),
		"cut short":        tarOf("a/" + hexID + "/elf")[:513],
		"not a tar file":   compressor.EncodeAll(bytes.Repeat([]byte("PERFILE2"), 99), nil),
	} {
		if result, err := newSite(t).unpack(t, content); err == nil || !strings.Contains(err.Error(), want) || result.Added > 0 {
			t.Errorf("want %q, got %+v, %v", want, result, err)
		}
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := map[string]string{}
		var out bytes.Buffer
		err := Write(&out, rapid.SampledFrom([]string{".tar.bz2", ".tar.zst"}).Draw(r, "name"), func(w *Writer) error {
			for range rapid.IntRange(1, 4).Draw(r, "parts") {
				p := locate.Packed{
					Entry: locate.Entry{ID: rapid.SampledFrom([]string{rawID, rawID + rawID}).Draw(r, "id"), Path: rapid.StringMatching(`[a/.é \[]{0,120}`).Draw(r, "path")},
					Part:  rapid.SampledFrom([]locate.Part{locate.PartELF, locate.PartPerfMap}).Draw(r, "part"), Data: rapid.SliceOf(rapid.Byte()).Draw(r, "data"),
				}
				if added, err := w.addPart(p); err != nil {
					return err
				} else if added {
					want[locate.BundleKey(p.ID, p.Part)] = string(p.Data)
				}
			}
			return nil
		})
		reader := walker{part: func(entry locate.Entry, part locate.Part, _ int64, content io.Reader) error {
			key := locate.BundleKey(entry.ID, part)
			data, err := io.ReadAll(content)
			if expected, ok := want[key]; !ok || expected != string(data) {
				r.Errorf("%s is %q, want %q", key, data, expected)
			}
			delete(want, key)
			return err
		}}
		if readErr := reader.run(&out, int64(out.Len())); err != nil || readErr != nil || len(want) > 0 {
			r.Errorf("%v, %v; not read: %q", err, readErr, want)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarOf("bin -> ../outside", "bin/"+hexID+"/elf", link+" -> ../..", "a/"+hexID, recordingName, innerName))
	for _, name := range []string{".tar.bz2", ".tar.zst"} {
		var out bytes.Buffer
		_ = Write(&out, name, func(w *Writer) error {
			_, err := w.addPart(locate.Packed{Entry: locate.Entry{ID: rawID, Path: "/a"}, Part: locate.PartELF, Data: []byte("code")})
			return err
		})
		f.Add(out.Bytes())
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		s := newSite(t)
		_, _ = s.unpack(t, content)
		if bundle, err := OpenBundle(filepath.Join(s.dir, "archive")); err == nil {
			_ = bundle.Close()
		}
	})
}
