package counts

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/perfx/perfx/internal/counting"
	"github.com/perfx/perfx/internal/safetext"
)

// members are those of one line of JSON. We write it ourselves, because scripts rely on perf's order of keys and its number of decimals.
type members []string

func (m *members) number(key, format string, value any) {
	*m = append(*m, fmt.Sprintf("%s : "+format, quoteJSON(key), value))
}

func (m *members) text(key, s string) { m.number(key, "%s", quoteJSON(s)) }

func (m *members) line() string { return "{" + strings.Join(*m, ", ") + "}\n" }

func quoteJSON(s string) string {
	var quoted strings.Builder
	_ = jsonEncoder(&quoted).Encode(safetext.Clean(s)) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

// placedObject begins a line with when and where a count was taken.
func placedObject(c *counting.Count, when string) *members {
	o := new(members)
	if when != "" {
		o.number("interval", "%s", when)
	}
	switch grouping := c.Place.Grouping; {
	case grouping == counting.PerCPU:
		o.text("cpu", strconv.Itoa(c.Place.ID))
	case grouping != counting.Total:
		o.text(grouping.String(), c.Place.String())
	}
	if c.Place.Grouping.SumsCPUs() {
		o.number("counters", "%d", c.Counters)
	}
	return o
}

func (v *Stat) object(b *bytes.Buffer, c *counting.Count, when string) {
	o := placedObject(c, when)
	number, text := o.number, o.text
	text("counter-value", cmp.Or(absence(c.State), fmt.Sprintf("%f", c.Value)))
	text("unit", c.Unit)
	text("event", c.Name)
	if v.Cgroups {
		text("cgroup", c.Cgroup)
	}
	if v.Repeated {
		number("variance", "%.2f", 100*c.Spread)
	}
	number("event-runtime", "%.0f", c.Running)
	number("pcnt-running", "%.2f", 100*c.Coverage())
	if f := scriptFigure(c); f != nil {
		text("metric-value", strings.ToLower(fmt.Sprintf("%f", f.Value)))
		text("metric-unit", figureLabel(f))
	}
	b.WriteString(o.line())
}

func jsonEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder
}
