package text

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that was most likely meant by a misspelt name.
func Nearest(name string, candidates []string) (best string, found bool) {
	limit := min(len(name)/3, 3) + 1
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if gap := len(candidate) - len(name); gap >= limit || -gap >= limit || candidate == name {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < limit {
			best, found, limit = candidate, true, d
		}
	}
	return best, found
}

// Similar returns the nearest candidate, and then those that hold the name or are held in it.
func Similar(name string, candidates []string) []string {
	var similar []string
	if best, found := Nearest(name, candidates); found {
		similar = append(similar, best)
	}
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		a, b := strings.ToLower(name), strings.ToLower(candidate)
		if min(len(a), len(b)) > 3 && candidate != name && (strings.Contains(a, b) || strings.Contains(b, a)) &&
			!slices.Contains(similar, candidate) {
			similar = append(similar, candidate)
		}
	}
	return similar
}
