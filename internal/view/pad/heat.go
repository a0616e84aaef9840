package pad

// The shares, in percent, from which a row stands out.
const (
	Warm = 0.5
	Hot  = 5.0
)

// Heat returns what to put around the text of a share to color it, if that is wanted.
func Heat(percent float64, color bool) (start, end string) {
	const red, green, reset = "\x1b[31m", "\x1b[32m", "\x1b[m"
	switch {
	case !color || percent <= Warm:
		return "", ""
	case percent >= Hot:
		return red, reset
	}
	return green, reset
}
