package karpenter

import (
	"slices"
	"strconv"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/text"
)

// The operators of a requirement.
const (
	In           = "In"
	NotIn        = "NotIn"
	Exists       = "Exists"
	DoesNotExist = "DoesNotExist"
	Gt           = "Gt"
	Lt           = "Lt"
	Gte          = "Gte"
	Lte          = "Lte"
)

// Requirement is one condition on a node's label.
type Requirement struct {
	Key, Operator string
	Values        []string
	MinValues     int
}

// Label returns the requirement's key with aliases resolved.
func (r Requirement) Label() string {
	if label, aliased := labelAliases[r.Key]; aliased {
		return label
	}
	return r.Key
}

func (r Requirement) allows(value string) bool {
	switch r.Operator {
	case In:
		return slices.Contains(r.Values, value)
	case NotIn:
		return !slices.Contains(r.Values, value)
	case DoesNotExist:
		return false
	case Gt, Gte, Lt, Lte:
		if len(r.Values) != 1 {
			return true // The API server refuses this, and manifest.schema says so.
		}
		bound, boundErr := strconv.Atoi(r.Values[0])
		n, err := strconv.Atoi(value)
		holds := map[string]bool{Gt: n > bound, Gte: n >= bound, Lt: n < bound, Lte: n <= bound}[r.Operator]
		return boundErr != nil || err == nil && holds
	default:
		return true
	}
}

// Requirements holds requirements by label. All of a label's must hold.
type Requirements map[string][]Requirement

// Combine groups requirements by label.
func Combine(requirements []Requirement) Requirements {
	all := Requirements{}
	for _, r := range requirements {
		all[r.Label()] = append(all[r.Label()], r)
	}
	return all
}

// Allows reports whether a label may have a value.
func (rs Requirements) Allows(label, value string) bool {
	return !slices.ContainsFunc(rs[label], func(r Requirement) bool { return !r.allows(value) })
}

// Allowed returns those of the values that a label may have.
func (rs Requirements) Allowed(label string, values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return !rs.Allows(label, v) })
}

// Admits reports whether a node that can take any of the values meets a label's
// requirements. With no values, the node lacks the label.
func (rs Requirements) Admits(label string, values []string) bool {
	if len(values) > 0 {
		return slices.ContainsFunc(values, func(v string) bool { return rs.Allows(label, v) })
	}
	// Karpenter intersects a label's requirements first, and lets a node lack the
	// label if the result is empty or only excludes values.
	on := rs[label]
	has := func(operator string) int {
		return slices.IndexFunc(on, func(r Requirement) bool { return r.Operator == operator })
	}
	if in := has(In); in >= 0 {
		return len(rs.Allowed(label, on[in].Values)) == 0
	}
	return len(on) == 0 || has(NotIn) >= 0 || has(DoesNotExist) >= 0
}

// Text words the requirement, as in "kubernetes.io/arch In [amd64]". known
// reports the values that are AWS's own and not the user's.
func (r Requirement) Text(known func(label, value string) bool) text.Text {
	var values []text.Text
	for _, v := range r.Values {
		if _, err := strconv.Atoi(v); known(r.Label(), v) || err == nil && wellKnown(r.Label()) {
			values = append(values, text.F("%s", text.Public(v)))
		} else {
			values = append(values, text.F("%s", v))
		}
	}
	operator := text.F("%s", r.Operator)
	if slices.Contains([]string{In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte}, r.Operator) {
		operator = text.F("%s", text.Public(r.Operator))
	}
	if values == nil {
		return text.F("%s %s", LabelText(r.Key), operator)
	}
	return text.F("%s %s [%s]", LabelText(r.Key), operator, text.Join(", ", values...))
}

// LabelText words a label's key.
func LabelText(key string) text.Text {
	if wellKnown(Requirement{Key: key}.Label()) {
		return text.F("%s", text.Public(key))
	}
	return text.F("%s", key)
}

func wellKnown(label string) bool {
	_, ok := labelSpans[label]
	return ok
}

func slug(s string) string { return strings.ReplaceAll(strings.ToLower(s), " ", "-") }
