package main

import (
	"os"
	"sort"
	"strings"
)

func longer[T ~string](a, b T) bool { return len(a) > len(b) }

func main() {
	words := strings.Fields(strings.Join(os.Args, " "))
	sort.Slice(words, func(i, j int) bool { return longer(words[i], words[j]) })
	println(words[0])
}
