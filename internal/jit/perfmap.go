package jit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const maxMapLine = 1 << 20

// ReadMap reads a perf map, whose lines are "START SIZE NAME" with the numbers in hex. Later lines count as newer.
func ReadMap(r io.Reader) (*Code, error) {
	code := &Code{}
	lines := bufio.NewScanner(io.LimitReader(r, MaxFileSize))
	lines.Buffer(make([]byte, 64<<10), maxMapLine)
	lines.Split(splitLines)
	for lines.Scan() {
		text := strings.Trim(lines.Text(), " \t\ufeff")
		start, rest, hasStart := cutHex(text)
		size, name, hasSize := cutHex(rest)
		switch {
		case text == "":
		case !hasStart || !hasSize || name == "":
			code.Skipped++
		default:
			if err := code.add(Load{Start: start, Size: size, Name: name[:min(len(name), maxNameLength)]}); err != nil {
				return nil, err
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("it has a line of more than %d bytes", maxMapLine)
	case err != nil:
		return nil, err
	case len(code.Loads) == 0 && code.Skipped > 0:
		return nil, errors.New(`none of its lines is "START SIZE NAME" in UTF-8, with the numbers in hex`)
	}
	return code.indexed()
}

// splitLines ends a line at a CR as well as at an LF.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func cutHex(text string) (number uint64, rest string, ok bool) {
	end := strings.IndexAny(text, " \t")
	if end < 0 {
		return 0, "", false
	}
	number, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text[:end]), "0x"), 16, 64)
	return number, strings.TrimLeft(text[end:], " \t"), err == nil
}
