package e2e

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// docPage is what tests need of a Markdown file.
type docPage struct {
	anchors, links []string
	blocks         []docBlock
}

// docBlock is a fenced block, with the HTML comments just above it.
type docBlock struct {
	language, text string
	comments       []string
}

// manualPages returns the paths of the README and of the pages for users.
func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob("../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages were found: %v", err)
	}
	return append(pages, "../README.md")
}

func readDocPage(t *testing.T, path string) (page docPage) {
	t.Helper()
	source := readFile(t, path)
	notInAnchor := regexp.MustCompile(`[^\pL\pN_ -]`) // as GitHub makes them
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(strings.ToLower(string(node.Lines().Value(source))), "")
			page.anchors = append(page.anchors, strings.ReplaceAll(title, " ", "-"))
		case *ast.Link:
			page.links = append(page.links, string(node.Destination))
		case *ast.Image:
			page.links = append(page.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			block := docBlock{language: string(node.Language(source)), text: string(node.Lines().Value(source))}
			for above := node.PreviousSibling(); above != nil && above.Kind() == ast.KindHTMLBlock; above = above.PreviousSibling() {
				block.comments = slices.Insert(block.comments, 0, strings.TrimSpace(string(above.Lines().Value(source))))
			}
			page.blocks = append(page.blocks, block)
		}
		return ast.WalkContinue, nil
	})
	return page
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	seen := 0
	for _, path := range append(manualPages(t), "../ARCHITECTURE.md", "../CHANGELOG.md", "../bench/README.md") {
		for _, link := range readDocPage(t, path).links {
			to, err := url.Parse(link)
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			if to.IsAbs() {
				continue
			}
			target := path
			if seen++; to.Path != "" {
				target = filepath.Join(filepath.Dir(path), to.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			} else if to.Fragment != "" && !slices.Contains(readDocPage(t, target).anchors, to.Fragment) {
				t.Errorf("%s links to %s, which has no such heading", path, link)
			}
		}
	}
	if seen < 30 {
		t.Errorf("only %d links were found", seen)
	}
}
