// Package pad aligns and colors text in columns, where fmt would be too slow.
package pad

// Spaces appends n spaces, or none if n is negative.
func Spaces(dst []byte, n int) []byte {
	const spaces = "                                "
	for ; n > 0; n -= len(spaces) {
		dst = append(dst, spaces[:min(n, len(spaces))]...)
	}
	return dst
}

// Right appends text as %*s does.
func Right[T string | []byte](dst []byte, text T, width int) []byte {
	return append(Spaces(dst, width-len(text)), text...)
}
