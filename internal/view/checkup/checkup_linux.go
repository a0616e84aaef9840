// Package checkup prints what doctor found.
package checkup

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/perfx/perfx/internal/doctor"
	"github.com/perfx/perfx/internal/safetext"
)

// Print writes a line for each check, and under each gap its cost and its fix.
func Print(w io.Writer, report *doctor.Report) error {
	var out strings.Builder
	s, seccomp := report.Setting, "no seccomp filter"
	if s.Seccomp {
		seccomp = "a seccomp filter"
	}
	fmt.Fprintf(&out, "Linux %s, %d CPUs, kernel.perf_event_paranoid %d\nUser %d, with %s, under %s\n\n",
		s.Kernel, s.CPUs, s.Paranoid, s.UID, cmp.Or(strings.Join(s.Capabilities, " "), "no capabilities"), seccomp)
	for _, check := range report.Checks {
		status := map[doctor.Status]string{doctor.OK: "ok", doctor.Gap: "GAP", doctor.Skipped: "-"}[check.Status]
		fmt.Fprintf(&out, "%-4s %-18s %s\n", status, check.Name, check.Found)
		detail := func(label, text string) {
			if text != "" {
				fmt.Fprintf(&out, "%23s %s\n", label, text)
			}
		}
		detail("cost:", check.Cost)
		for _, command := range check.Fix {
			detail("fix:", command)
		}
		detail("advice:", check.Advice)
	}
	_, err := io.WriteString(w, safetext.Lines(out.String()))
	return err
}
