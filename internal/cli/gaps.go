package cli

import (
	"fmt"

	"github.com/perfx/perfx/internal/profile"
)

// nameGap says where to look if over 1% of a profile's samples have no name.
func nameGap(p *profile.Profile) (gap string) {
	var sampled, unnamed uint64
	for _, use := range p.Objects() {
		sampled, unnamed = sampled+use.Sampled.Count, unnamed+use.Unnamed.Count-use.GuestUser.Count
	}
	if unnamed*100 <= sampled {
		return ""
	}
	gap = fmt.Sprintf("%.1f%% of the samples have no function name; 'perfx symbols' says why, and how to get them", profile.Percent(unnamed, sampled))
	if advice := generatedCodeAdvice(p); advice != "" {
		gap += "; " + advice
	}
	return gap
}

// generatedCodeAdvice says how to get names for the most sampled generated code that has none.
func generatedCodeAdvice(p *profile.Profile) string {
	for _, use := range p.Objects() {
		if use.Unnamed.Count > 0 && use.Object != nil && use.Object.Runtime != nil {
			if flag := p.Resolver.Table(use.Object).JITAdvice(); flag != "" {
				return "for generated code, " + flag
			}
		}
	}
	return ""
}
