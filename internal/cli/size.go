package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// parseSize reads a number of bytes with one of perf's suffixes, which are powers of 1,024.
func parseSize(text string) (int64, error) {
	digits := strings.TrimRight(text, "BKMGbkmg")
	shift, known := map[string]int{"B": 0, "K": 10, "M": 20, "G": 30}[strings.ToUpper(text[len(digits):])]
	number, err := strconv.ParseInt(digits, 10, 64)
	if !known || err != nil || number < 1 || number > math.MaxInt64>>shift {
		return 0, errors.New("give a whole number and one of B, K, M and G, as in 500M")
	}
	return number << shift, nil
}
