package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Light judges an object without its CRD: by the table of fields, and the rules that people most often break.
func Light(o install.Object, v karpenter.Version) []Problem {
	j := newJudge(o, v)
	if j.fields == nil {
		return nil
	}
	j.envelope()
	j.changeRules()
	if spec := o.Get("spec"); spec.Kind() != yamldoc.Object {
		j.reject(spec, text.F("is required"), text.F("Check its indentation."))
	} else if j.object(spec, ""); len(j.problems) == 0 && o.Kind == install.KindClass {
		// As in the API server, the rules run only on an object of the right shape.
		j.classRules(spec)
	} else if len(j.problems) == 0 {
		j.poolRules(spec)
	}
	return j.problems
}

func (j *judge) field(path string) (karpenter.Field, bool) {
	i := slices.IndexFunc(j.fields, func(f karpenter.Field) bool { return f.Path == path && f.In(j.release, j.Version) })
	if i < 0 {
		return karpenter.Field{}, false
	}
	return j.fields[i], true
}

func (j *judge) object(n yamldoc.Node, path string) {
	for _, key := range n.Keys() {
		f, known := j.field(strings.TrimPrefix(path+"."+key, "."))
		if !known {
			f, known = j.field(path + ".*")
		}
		if !known {
			j.unknown(n.Get(key))
		} else if n.Get(key).Exists() {
			j.value(n.Get(key), f)
		}
	}
	for _, f := range j.fields {
		if f.Required && f.Parent() == path && f.In(j.release, j.Version) && !n.Get(f.Name()).Exists() {
			j.reject(n.Get(f.Name()), text.F("is required"), text.Text{})
		}
	}
}

func (j *judge) value(n yamldoc.Node, f karpenter.Field) {
	size, err := strconv.Atoi(n.String())
	kind := string(n.Kind())
	if kind == string(yamldoc.Number) && err == nil {
		kind = "integer"
	} else if kind == string(yamldoc.Array) {
		size = len(n.Items())
	}
	switch {
	case kind != f.Type && (f.Type != "" || kind != "integer" && kind != "string"):
		j.reject(n, text.F("must be of type %s, not %s", text.Public(cmp.Or(f.Type, "integer or string")), text.Public(kind)),
			quoteHint(n, f.Type))
	case f.Enum != nil && !slices.Contains(f.Enum, n.String()):
		j.reject(n, text.F("must be one of: %s", text.Public(strings.Join(f.Enum, ", "))), text.Text{})
	case f.Pattern != nil && !f.Pattern.MatchString(n.String()):
		j.reject(n, text.F("must match %s", text.Public(f.Pattern.String())), text.Text{})
	case f.Bounds[1] != 0 && (size < f.Bounds[0] || size > f.Bounds[1]):
		j.reject(n, text.F("must be from %d to %d, not %d", f.Bounds[0], f.Bounds[1], size), text.Text{})
	case f.Type == "object":
		j.object(n, f.Path)
	case f.Type == "array":
		item, _ := j.field(f.Path + "[]")
		for _, child := range n.Items() {
			j.value(child, item)
		}
	}
}

func quoteHint(n yamldoc.Node, wanted string) text.Text {
	if (wanted == "string" || wanted == "") && (n.Kind() == yamldoc.Number || n.Kind() == yamldoc.Boolean) {
		return text.F("Put the value in quotes.")
	}
	return text.Text{}
}
