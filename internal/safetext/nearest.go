package safetext

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns up to limit of the names that typed may be a mistake for, the likeliest first.
func Nearest(typed string, names []string, limit int) []string {
	typed = strings.ToLower(typed)
	tolerance := 1 + len(typed)/3
	distances := map[string]int{}
	var near []string
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := tolerance + 1
		if lengthGap(lower, typed) <= tolerance {
			distance = levenshtein.ComputeDistance(typed, lower)
		}
		if len(typed) > 2 && strings.Contains(lower, typed) {
			distance = min(distance, tolerance)
		}
		if _, seen := distances[name]; !seen && distance <= tolerance {
			distances[name] = distance
			near = append(near, name)
		}
	}
	slices.SortFunc(near, func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], lengthGap(a, typed)-lengthGap(b, typed), strings.Compare(a, b))
	})
	return near[:min(limit, len(near))]
}

func lengthGap(a, b string) int { return max(len(a)-len(b), len(b)-len(a)) }

// Suggest returns "; did you mean NAME?" to end a message with, or nothing if no name is near.
func Suggest(typed string, names []string) string {
	if near := Nearest(typed, names, 1); len(near) > 0 {
		return "; did you mean " + near[0] + "?"
	}
	return ""
}
