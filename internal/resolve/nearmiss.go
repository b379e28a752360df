package resolve

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

// NearMiss is what a term that matches nothing probably meant.
type NearMiss struct {
	// Why is a sentence. Matches and Instead may be empty.
	Why     text.Text
	Matches []string
	Instead []karpenter.Term
}

// guess is another reading of a term.
type guess struct {
	why   text.Text
	terms []karpenter.Term
}

func withTags(term karpenter.Term, change func(tags map[string]string)) []karpenter.Term {
	term.Tags = maps.Clone(term.Tags)
	if term.Tags == nil {
		term.Tags = map[string]string{}
	}
	change(term.Tags)
	return []karpenter.Term{term}
}

// misspellings lists the ways in which people mistype a term, the likeliest first.
func misspellings(kind karpenter.Kind, term karpenter.Term, all []karpenter.Resource) []guess {
	var guesses []guess
	keys := slices.Sorted(maps.Keys(term.Tags))
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.HasPrefix(key, "tag:") }); i >= 0 {
		guesses = append(guesses, guess{
			text.F(`Karpenter adds "tag:" itself, so the key %s asks for a tag that is named so.`, keys[i]),
			withTags(term, func(tags map[string]string) {
				clear(tags)
				for key, value := range term.Tags {
					tags[strings.TrimPrefix(key, "tag:")] = value
				}
			}),
		})
	}
	if term.Name != "" && kind != karpenter.ImageKind {
		guesses = append(guesses, guess{
			text.F("The field name does not match the Name tag."), []karpenter.Term{{Tags: map[string]string{"Name": term.Name}}},
		})
	}
	for _, key := range keys {
		value := term.Tags[key]
		var alternatives []karpenter.Term
		for part := range strings.SplitSeq(value, ",") {
			alternatives = append(alternatives, withTags(term, func(tags map[string]string) {
				tags[key] = strings.TrimSpace(part)
			})...)
		}
		if len(alternatives) > 1 {
			guesses = append(guesses, guess{text.F("A comma is part of the value; alternatives need a term each."), alternatives})
		}
		guesses = append(guesses, respellings(term, key, all)...)
	}
	for _, key := range keys {
		if len(keys) > 1 || term.Name != "" {
			guesses = append(guesses, guess{
				text.F("All tags of one term must match, and nothing has %s=%s beside the rest.", key, term.Tags[key]),
				withTags(term, func(tags map[string]string) { delete(tags, key) }),
			})
		}
	}
	return guesses
}

// respellings tries the keys and values that exist, where they differ from a term's in case or by a slip.
func respellings(term karpenter.Term, key string, all []karpenter.Resource) []guess {
	var guesses []guess
	value, keys := term.Tags[key], map[string]bool{}
	for _, r := range all {
		for k := range r.Tags {
			keys[k] = true
		}
	}
	realKey := key
	if near, found := text.Nearest(key, slices.Collect(maps.Keys(keys))); found && !keys[key] {
		realKey = near
	}
	try := func(realValue string) {
		why := text.F("The tag is spelt %s=%s, and EC2 tells letter case apart.", realKey, realValue)
		if !strings.EqualFold(key+value, realKey+realValue) {
			why = text.F("The nearest tag is %s=%s.", realKey, realValue)
		}
		guesses = append(guesses, guess{why, withTags(term, func(tags map[string]string) {
			delete(tags, key)
			tags[realKey] = realValue
		})})
	}
	if realKey != key {
		try(value)
	}
	if near, found := text.Nearest(value, tagValues(all, realKey)); found {
		try(near)
	}
	return guesses
}

func tagValues(all []karpenter.Resource, key string) []string {
	values := map[string]bool{}
	for _, r := range all {
		if value, has := r.Tags[key]; has {
			values[value] = true
		}
	}
	return slices.Sorted(maps.Keys(values))
}

func explainMiss(v karpenter.Version, kind karpenter.Kind, term karpenter.Term, all []karpenter.Resource) NearMiss {
	for _, g := range misspellings(kind, term, all) {
		var perTerm [][]karpenter.Resource
		for _, other := range g.terms {
			perTerm = append(perTerm, keep(all, kind.Matcher(kind.Query(v, other))))
		}
		if found := unite(perTerm).Found; len(found) > 0 {
			return NearMiss{g.why, karpenter.IDs(found), g.terms}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(term.Tags)) {
		if values := tagValues(all, key); len(values) == 0 {
			return NearMiss{Why: text.F("No %s has the tag %s.", kind.Noun, key)}
		} else if !slices.ContainsFunc(values, karpenter.Glob(term.Tags[key])) {
			return NearMiss{Why: text.F("The tag %s exists with the values %s.", key, values)}
		}
	}
	return NearMiss{}
}

func bases[T karpenter.Selectable](all []T) []karpenter.Resource {
	resources := make([]karpenter.Resource, len(all))
	for i, item := range all {
		resources[i] = item.Base()
	}
	return resources
}

// NearMiss looks through all subnets or groups for what a term meant.
func (s Selector[T]) NearMiss(ctx context.Context, t *Target, term karpenter.Term) NearMiss {
	if term.ID != "" {
		return NearMiss{Why: text.F("It was deleted, or is in another region or account.")}
	}
	found, answered := account.Optional(ctx, func(ctx context.Context) ([]T, error) {
		return s.describe(t.AWS, ctx, karpenter.Query{})
	})
	if !answered {
		return NearMiss{}
	}
	all := bases(found)
	miss := explainMiss(t.Version, s.Kind, term, all)
	if miss.Matches == nil &&
		slices.ContainsFunc(all, func(r karpenter.Resource) bool { return r.Owner != "" && r.Owner != t.Account }) {
		miss.Why = text.Join(" ", miss.Why, text.F("Another account shares some, and its tags cannot be seen from this one."))
	}
	return miss
}

// ImageMiss looks for what an image term meant.
func (t *Target) ImageMiss(ctx context.Context, term karpenter.Term) NearMiss {
	if term.SSMParameter != "" && term.ID == "" {
		return NearMiss{
			Why: text.F("The parameter must exist in %s and hold the ID of an image that this account can launch.", t.Region),
		}
	}
	search := func(q karpenter.Query) []karpenter.Image {
		found, _ := account.Optional(ctx, func(ctx context.Context) ([]karpenter.Image, error) { return t.AWS.Images(ctx, q) })
		return found
	}
	// Without owners, a name that is all wildcards would list every public image.
	anyOwner := karpenter.ImageKind.Query(karpenter.Oldest, term)
	anyOwner.Owners, anyOwner.IncludeDeprecated = nil, true
	if term.ID != "" || len(term.Tags) > 0 || len(strings.Trim(term.Name, "*?")) > 3 {
		if found := search(anyOwner); len(found) > 0 {
			return t.excluded(term, karpenter.ChooseImages(t.Version, found, t.Now), found[0])
		}
	}
	if term.ID != "" {
		return NearMiss{
			Why: text.F("It is in another region, was deregistered or disabled, is not shared with this account, " +
				"or is hidden by Allowed AMIs."),
		}
	}
	return explainMiss(t.Version, karpenter.ImageKind, term, bases(search(karpenter.Query{Owners: []string{"self"}})))
}

// excluded says why an image that exists was not selected.
func (t *Target) excluded(term karpenter.Term, best []karpenter.Image, image karpenter.Image) NearMiss {
	if len(best) > 0 {
		image = best[0]
	}
	miss := NearMiss{Matches: []string{image.ID}}
	switch {
	case image.State != "available":
		miss.Why = text.F("The image %s is not available.", image.ID)
	case image.Arch() == "":
		miss.Why = text.F("The image %s is for neither x86_64 nor arm64.", image.ID)
	case !image.Deprecated.IsZero() && image.Deprecated.Before(t.Now) &&
		!karpenter.ImageKind.Query(t.Version, term).IncludeDeprecated:
		miss.Why = text.F("The image %s is deprecated, and this release does not look for such.", image.ID)
	default:
		miss.Why = text.F("An image of that description has the owner %s. "+
			"Without owner, a name is looked for among self and amazon only; make sure that you trust this one.", image.Owner)
		term.Owner = image.Owner
		miss.Instead = []karpenter.Term{term}
	}
	return miss
}
