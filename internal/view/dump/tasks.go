package dump

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/timeline"
)

// maxIndent keeps the text of a long chain of forks from growing with the square of its length.
const maxIndent = 256

// WriteTasks prints a tree of threads, and perhaps the mappings of each.
func WriteTasks(w io.Writer, tasks []*analyze.Task, mappings bool) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "# %8s %8s %8s  %s\n", "pid", "tid", "ppid", "comm")
	for _, task := range tasks {
		indent := min(task.Depth, maxIndent)
		fmt.Fprintf(out, "  %8d %8d %8d |%*s%s\n", task.Pid, task.Tid, task.Parent, indent, "", safetext.Clean(task.Comm))
		if !mappings {
			continue
		}
		for m := range task.Space.All() {
			fmt.Fprintf(out, "%*s%x-%x %s %08x %s %s\n", 32+indent, "", m.Start, m.End, appendRights(nil, uint32(m.Prot), m.IsShared), m.Offset(m.Start), fileID(m.Object), safetext.Clean(m.Object.Name))
		}
	}
	return out.Flush()
}

func fileID(object *timeline.Object) string {
	if object.BuildID == "" && object.Kind != locate.KindVDSO {
		return strconv.FormatUint(object.Inode, 10)
	}
	return fmt.Sprintf("%x", object.BuildID)
}
