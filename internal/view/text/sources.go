package text

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/profile"
	"github.com/perfx/perfx/internal/safetext"
	"github.com/perfx/perfx/internal/symbol"
)

// WriteSources lists each object with its share of the samples, where its names came from, what was turned down,
// and what would name the rest.
func WriteSources(w io.Writer, uses []profile.ObjectUse, resolver *symbol.Resolver) error {
	var total uint64
	for _, use := range uses {
		total += use.Sampled.Count
	}
	share := func(weight profile.Weight) float64 { return profile.Percent(weight.Count, total) }
	out := bufio.NewWriter(w)
	detail := func(label, format string, args ...any) {
		fmt.Fprintf(out, "%20s%-10s%s\n", "", label+":", safetext.Clean(fmt.Sprintf(format, args...)))
	}
	fmt.Fprintf(out, "%8s %8s   %s\n", "Samples", "Unnamed", "Object")
	for _, use := range uses {
		if use.Object == nil && use.Sampled.Count == 0 {
			continue
		}
		place := profile.Place{Object: use.Object}
		fmt.Fprintf(out, "%7.2f%% %7.2f%%   %s\n", share(use.Sampled), share(use.Unnamed), safetext.Clean(place.ObjectName(true)))
		if use.Object == nil {
			detail("source", "! none: the recording has no mapping at these addresses")
			if use.GuestUser.Count > 0 {
				detail("note", "%.2f%% is in the programs of KVM guests, whose mappings a host cannot see; record inside the guest to name them", share(use.GuestUser))
			}
			if use.GuestUser.Count < use.Sampled.Count {
				detail("fix", "if records were lost, record with larger buffers (-m); kernel code needs a recorder that may see its addresses, "+
					"and a guest's needs --guestmount or --guestkallsyms")
			}
			continue
		}
		table := resolver.Table(use.Object)
		if use.Object.BuildID != "" && use.Object.Kind != locate.KindJIT {
			detail("id", "%x", use.Object.BuildID)
		}
		detail("source", "%c %s", table.Letter(), describeSource(table.Source))
		for _, rejection := range table.Found.Rejected() {
			detail("rejected", "%s: %s", rejection.Path, rejection.Reason)
		}
		for _, note := range table.JITNotes() {
			detail("note", "%s", note)
		}
		if advice := table.JITAdvice(); advice != "" || use.Unnamed.Count > 0 || table.Source.Place == locate.Nowhere {
			detail("fix", "%s", cmp.Or(advice, table.Found.Fix()))
		}
	}
	return out.Flush()
}

func describeSource(source locate.Source) string {
	text := source.Place.String()
	if source.Path != "" {
		text += ", " + source.Path
	}
	if source.Stripped() {
		text += " (stripped)"
	}
	if source.Unverified {
		text += " (unverified)"
	}
	return text
}
