package web

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"html"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zlib"
)

//go:embed page
var pageSource embed.FS

func sourceOf(name string) string {
	text, err := pageSource.ReadFile("page/" + name)
	if err != nil {
		panic(err) // no input can cause this
	}
	return string(text)
}

// bundle joins a module and all that it imports into one, since an inline script can import no other.
// They then share one scope, so their top-level names must differ and imports cannot be renamed.
func bundle(entry string) string {
	imports := regexp.MustCompile(`(?m)^import \{[^}]*\} from "\./(\w+\.js)";\r?\n`)
	var (
		script strings.Builder
		add    func(name string)
	)
	added := map[string]bool{}
	add = func(name string) {
		if added[name] {
			return
		}
		added[name] = true
		text := sourceOf(name)
		for _, match := range imports.FindAllStringSubmatch(text, -1) {
			add(match[1])
		}
		script.WriteString(imports.ReplaceAllString(text, ""))
	}
	add(entry)
	return script.String()
}

// allowing returns the part of a content security policy that admits one inline script or style.
func allowing(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n"))) // as the browser's parser leaves it
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// WritePage writes the interactive page.
func (g *Graph) WritePage(w io.Writer) error {
	script, style := bundle("main.js"), sourceOf("style.css")
	policy := "default-src 'none'; script-src " + allowing(script) + "; style-src " + allowing(style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
	fill := strings.NewReplacer("{{policy}}", policy, "{{title}}", html.EscapeString(g.title()), "{{style}}", style, "{{script}}", script)
	head, tail, _ := strings.Cut(sourceOf("index.html"), "{{data}}")
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = fill.WriteString(out, head) // Flush reports any error
	if err := g.encode(out); err != nil {
		return err
	}
	_, _ = fill.WriteString(out, tail)
	return out.Flush()
}

func (g *Graph) title() string {
	if g.Baseline != nil {
		return g.Current.Name + " against " + g.Baseline.Name
	}
	return g.Current.Name
}

// encode writes what page/data.js reads: base64 of zlib of a JSON text with its length, and then columns of varints.
func (g *Graph) encode(w io.Writer) error {
	meta, err := json.Marshal(g)
	if err != nil {
		return err
	}
	room := 0
	for _, t := range g.Trees {
		room += 4*len(t.nodes) + 12*(len(t.current)+len(t.baseline))
	}
	data := make([]byte, 0, room)
	for _, t := range g.Trees {
		data = appendColumn(data, t.nodes, func(i int, n *node) uint64 { return uint64(i) - uint64(n.parent) })
		data = appendColumn(data, t.nodes, func(_ int, n *node) uint64 { return uint64(n.function) })
		data = appendWeights(appendWeights(data, t.current), t.baseline)
		data = appendColumn(data, t.current, func(_ int, s *sample) uint64 { return uint64(s.thread) })
		data = appendColumn(data, t.current, func(_ int, s *sample) uint64 { return uint64(s.slice) })
		data = appendColumn(data, t.current, func(_ int, s *sample) uint64 { return uint64(s.line) })
	}
	text := base64.NewEncoder(base64.StdEncoding, w)
	packer := zlib.NewWriter(text)
	for _, part := range [][]byte{binary.AppendUvarint(nil, uint64(len(meta))), meta, data} {
		_, _ = packer.Write(part) // Close reports any error
	}
	return cmp.Or(packer.Close(), text.Close())
}

func appendColumn[T any](data []byte, rows []T, value func(int, *T) uint64) []byte {
	for i := range rows {
		data = binary.AppendUvarint(data, value(i, &rows[i]))
	}
	return data
}

func appendWeights(data []byte, samples []sample) []byte {
	var previous int32
	for i := range samples {
		data, previous = binary.AppendVarint(data, int64(samples[i].node-previous)), samples[i].node
	}
	data = appendColumn(data, samples, func(_ int, s *sample) uint64 { return s.Count })
	return appendColumn(data, samples, func(_ int, s *sample) uint64 { return s.Period })
}
