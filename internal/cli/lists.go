package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// splitList parts a list at commas, and replaces each file://PATH in it by that file's lines.
func splitList(list string) (items []string, err error) {
	for _, item := range splitOutsideBrackets(list) {
		text := item
		if path, isFile := strings.CutPrefix(item, "file://"); isFile {
			content, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			text = strings.TrimPrefix(string(content), "\ufeff")
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" {
				items = append(items, line)
			}
		}
	}
	if len(items) == 0 {
		return nil, errors.New("the list is empty")
	}
	return items, nil
}

// splitOutsideBrackets keeps names such as "f(int, long)" and "Map<K,V>::get" whole. A bracket with no partner is a letter.
func splitOutsideBrackets(list string) (items []string) {
	const openers, closers = "(<[{", ")>]}"
	var commas, open []int
	for i := range len(list) {
		switch c := list[i]; {
		case c == ',':
			commas = append(commas, i)
		case c == '<' && strings.HasSuffix(strings.TrimSuffix(list[:i], "<"), "operator"):
		case strings.IndexByte(openers, c) >= 0:
			open = append(open, i)
		case strings.IndexByte(closers, c) >= 0:
			for depth, at := range slices.Backward(open) {
				if list[at] == openers[strings.IndexByte(closers, c)] {
					before, _ := slices.BinarySearch(commas, at)
					commas, open = commas[:before], open[:depth]
					break
				}
			}
		}
	}
	start := 0
	for _, end := range append(commas, len(list)) {
		items, start = append(items, list[start:end]), end+1
	}
	return items
}

// nameList is an option that takes names, and may be repeated.
type nameList struct{ names *[]string }

func (nameList) String() string { return "" }
func (nameList) Type() string   { return "names" }

func (l nameList) Set(list string) error {
	names, err := splitList(list)
	*l.names = append(*l.names, names...)
	return err
}

// idList is an option that takes process or thread ids, and may be repeated.
type idList struct{ ids *[]int32 }

func (idList) String() string { return "" }
func (idList) Type() string   { return "ids" }

func (l idList) Set(list string) error {
	words, err := splitList(list)
	for _, word := range words {
		id, err := strconv.ParseInt(word, 10, 32)
		if err != nil {
			return fmt.Errorf("%q is not a process or thread id", word)
		}
		*l.ids = append(*l.ids, int32(id))
	}
	return err
}
