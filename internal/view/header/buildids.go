package header

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/safetext"
)

// WriteBuildIDs prints each distinct build id and path once, in the order of the paths.
func WriteBuildIDs(w io.Writer, ids []perfdata.BuildID) error {
	compare := func(a, b perfdata.BuildID) int { return cmp.Or(cmp.Compare(a.Path, b.Path), bytes.Compare(a.ID, b.ID)) }
	out := bufio.NewWriter(w)
	for _, id := range slices.CompactFunc(slices.SortedFunc(slices.Values(ids), compare), func(a, b perfdata.BuildID) bool { return compare(a, b) == 0 }) {
		fmt.Fprintf(out, "%-40x %s\n", id.ID, safetext.Clean(id.Path))
	}
	return out.Flush()
}
