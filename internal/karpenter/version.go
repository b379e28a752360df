// Package karpenter knows what each release of Karpenter's AWS provider does:
// its calls, settings, selectors, images and instance type rules. It makes no
// request. Whatever differs between releases is a Span in one of its tables.
package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/karp-preflight/karp-preflight/internal/text"
)

// Version is a release of Karpenter. The zero Version is none.
type Version struct{ Major, Minor, Patch int }

// The releases that the tables cover.
var (
	Oldest = mustParse("0.32.0")
	Newest = mustParse("1.14.1")
)

// ParseVersion reads a version with or without a v. One that lacks its patch
// number ("1.6", "1.6.x") stands for the last patch of that line.
func ParseVersion(s string) (Version, error) {
	given := s
	s = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(s)), ".x"), ".*")
	parsed, err := semver.NewVersion(s)
	if err != nil || !strings.Contains(s, ".") || max(parsed.Major(), parsed.Minor(), parsed.Patch()) > 9999 {
		return Version{}, fmt.Errorf("%q is not a version such as 1.6.2", given)
	}
	v := Version{int(parsed.Major()), int(parsed.Minor()), int(parsed.Patch())} //nolint:gosec // Bounded above.
	if strings.Count(s, ".") == 1 {
		v.Patch = lastPatch[v.Line()]
	}
	return v, nil
}

// lastPatch is the newest known patch release of each line.
var lastPatch = map[string]int{
	"0.32": 10, "0.33": 12, "0.34": 13, "0.35": 12, "0.36": 9, "0.37": 8,
	"1.0": 14, "1.1": 10, "1.2": 8, "1.3": 8, "1.4": 4, "1.5": 8, "1.6": 8, "1.7": 6,
	"1.8": 8, "1.9": 2, "1.10": 2, "1.11": 3, "1.12": 2, "1.13": 1, "1.14": 1,
}

// Releases lists every known release, oldest first.
func Releases() []Version {
	var all []Version
	for line, last := range lastPatch {
		v := mustParse(line + ".0")
		for v.Patch = range last + 1 {
			all = append(all, v)
		}
	}
	slices.SortFunc(all, Version.Compare)
	return all
}

func mustParse(s string) Version {
	v, err := ParseVersion(s)
	if err != nil {
		panic(err)
	}
	return v
}

func (v Version) String() string { return fmt.Sprintf("%s.%d", v.Line(), v.Patch) }

// Public implements text.Publisher.
func (v Version) Public() text.Public { return text.Public(v.String()) }

// Line returns the major and minor version.
func (v Version) Line() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// IsZero reports whether v is no release.
func (v Version) IsZero() bool { return v == Version{} }

// Compare orders versions.
func (v Version) Compare(o Version) int {
	return cmp.Or(v.Major-o.Major, v.Minor-o.Minor, v.Patch-o.Patch)
}

// Span is a set of releases. The zero Span holds them all.
type Span struct{ ranges [][2]Version }

// Always is the span of every release.
var Always Span

func between(from, before string) Span {
	return Span{[][2]Version{{mustParse(from), mustParse(before)}}}
}
func since(from string) Span   { return between(from, "9999.0.0") }
func before(limit string) Span { return between("0.0.0", limit) }

// backported holds each given patch release with the later ones of its line,
// and everything since the last. A plain "since" is wrong for a backport.
func backported(firsts ...string) Span {
	s := since(firsts[len(firsts)-1])
	for _, first := range firsts[:len(firsts)-1] {
		v := mustParse(first)
		s.ranges = append(s.ranges, [2]Version{v, {v.Major, v.Minor + 1, 0}})
	}
	return s
}

// backportedUntil is backported for what a later release dropped again.
func backportedUntil(limit string, firsts ...string) Span {
	s := backported(firsts...)
	s.ranges[0][1] = mustParse(limit)
	return s
}

func only(releases ...string) (s Span) {
	for _, release := range releases {
		v := mustParse(release)
		s.ranges = append(s.ranges, [2]Version{v, {v.Major, v.Minor, v.Patch + 1}})
	}
	return s
}

func (s Span) or(o Span) Span { return Span{slices.Concat(s.ranges, o.ranges)} }

// Has reports whether v is in the span.
func (s Span) Has(v Version) bool {
	return s.Universal() ||
		slices.ContainsFunc(s.ranges, func(r [2]Version) bool { return v.Compare(r[0]) >= 0 && v.Compare(r[1]) < 0 })
}

// Universal reports whether the span holds every release.
func (s Span) Universal() bool { return s.ranges == nil }

// Bounds returns the first and last known release in the span.
func (s Span) Bounds() (first, last Version) {
	in := slices.DeleteFunc(Releases(), func(v Version) bool { return !s.Has(v) })
	return in[0], in[len(in)-1]
}

// Varies is a value that differs between releases. The first row that has a release holds for it.
type Varies[T any] []struct {
	Span  Span
	Value T
}

// At returns the value for v, or the zero value if no row has it.
func (rows Varies[T]) At(v Version) (value T) {
	for _, row := range rows {
		if row.Span.Has(v) {
			return row.Value
		}
	}
	return value
}

// Kubernetes is the minor number of a Kubernetes 1.x version. Zero is none.
type Kubernetes int

// ParseKubernetes reads "1.34", "v1.34.2" and the forms that distributions report.
func ParseKubernetes(s string) (Kubernetes, error) {
	var minor int
	if _, err := fmt.Sscanf(strings.TrimPrefix(strings.TrimSpace(s), "v"), "1.%d", &minor); err != nil || minor < 10 {
		return 0, fmt.Errorf("%q is not a Kubernetes version such as 1.34", s)
	}
	return Kubernetes(minor), nil
}

func (k Kubernetes) String() string { return fmt.Sprintf("1.%d", int(k)) }

// Public implements text.Publisher.
func (k Kubernetes) Public() text.Public { return text.Public(k.String()) }
