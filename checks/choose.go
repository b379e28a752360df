package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/text"
)

// choice is what --only, --skip and --require select.
type choice struct {
	// listed holds the checks of the report, in order.
	listed            []*check
	skipped, required map[*check]bool
}

func (c choice) runs(k *check) bool { return slices.Contains(c.listed, k) && !c.skipped[k] }

// Selected returns the IDs of the checks that Run makes with these options, prerequisites included.
func Selected(opts Options) ([]string, error) {
	chosen, err := choose(opts)
	var ids []string
	for _, k := range chosen.listed {
		if chosen.runs(k) {
			ids = append(ids, k.id)
		}
	}
	return ids, err
}

func choose(opts Options) (choice, error) {
	only, onlyErr := matching("--only", opts.Only)
	skipped, skipErr := matching("--skip", opts.Skip)
	required, requireErr := matching("--require", opts.Require)
	if err := cmp.Or(onlyErr, skipErr, requireErr); err != nil {
		return choice{}, err
	}
	c, wanted := choice{skipped: skipped, required: required}, map[*check]bool{}
	var want func(*check)
	want = func(k *check) {
		wanted[k] = true
		for _, need := range k.needs {
			want(need)
		}
	}
	for _, k := range catalog() {
		if len(only) == 0 || only[k] || required[k] {
			want(k)
		}
	}
	c.listed = slices.DeleteFunc(catalog(), func(k *check) bool { return !wanted[k] })
	return c, nil
}

func matching(flag string, patterns []string) (map[*check]bool, error) {
	found := map[*check]bool{}
	for _, pattern := range strings.FieldsFunc(strings.Join(patterns, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		// "node" means node.*, and not nodeclass.* too, unless no such group exists.
		prefix := strings.TrimRight(strings.ToLower(pattern), ".*")
		matches := slices.DeleteFunc(catalog(), func(k *check) bool { return !strings.HasPrefix(k.id+".", prefix+".") })
		if len(matches) == 0 {
			matches = slices.DeleteFunc(catalog(), func(k *check) bool { return !strings.HasPrefix(k.id, prefix) })
		}
		if len(matches) == 0 {
			_, err := checkNamed(pattern)
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		for _, k := range matches {
			found[k] = true
		}
	}
	return found, nil
}

func didYouMean(name string, candidates []string) string {
	if near, found := text.Nearest(name, candidates); found {
		return fmt.Sprintf("; did you mean %s?", near)
	}
	return "; karp-preflight explain lists them"
}
