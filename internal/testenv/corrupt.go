package testenv

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

// Corrupt returns a copy of a file with one fault: a flipped bit, or a few bytes cleared, set, overwritten or removed.
func Corrupt(file []byte, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 1))
	file = bytes.Clone(file)
	at := random.IntN(len(file))
	if seed%4 == 0 { // the few bytes at either end hold most of the structure
		at = (1000*len(file) - 1000 + random.IntN(2500)) % len(file)
	}
	switch span := file[at:min(len(file), at+1+random.IntN(64))]; random.IntN(5) {
	case 0:
		clear(span)
	case 1:
		copy(span, bytes.Repeat([]byte{0xff}, 8))
	case 2:
		copy(span, file[random.IntN(len(file)):])
	case 3:
		return slices.Delete(file, at, at+len(span))
	default:
		file[at] ^= 1 << random.IntN(8)
	}
	return file
}
