package tui

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// save writes all of a page's lines, uncut and with no colors, to the first file STEM.N that does not exist.
func (b *browser) save(stem string, count int, draw func(index int, l *line) string) {
	var text strings.Builder
	for index := range count {
		text.WriteString(ansi.Strip(draw(index, &line{room: math.MaxInt32})) + "\n")
	}
	for n := 0; ; n++ {
		name := fmt.Sprintf("%s.%d", stem, n)
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if b.message = "Wrote " + name; err == nil {
			_, err = file.WriteString(text.String())
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			b.message = err.Error()
		}
		return
	}
}
