// Package schema predicts whether the API server will accept a manifest.
package schema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Problem is one reason for which a manifest is rejected.
type Problem struct {
	At yamldoc.Node
	// Field is the path to At. Says completes a sentence about it, and Fix may be empty.
	Field, Says, Fix text.Text
	// Unknown marks a field that the schema lacks.
	Unknown bool
}

// Remedy returns the fix, or else the general one.
func (p Problem) Remedy() text.Text {
	if p.Fix.Empty() {
		return text.F("Correct the field.")
	}
	return p.Fix
}

// judge collects the problems of one object.
type judge struct {
	install.Object
	release  karpenter.Version
	fields   []karpenter.Field
	problems []Problem
}

func newJudge(o install.Object, v karpenter.Version) *judge {
	return &judge{Object: o, release: v, fields: karpenter.Fields(o.Kind)}
}

func (j *judge) reject(at yamldoc.Node, says, fix text.Text) {
	j.problems = append(j.problems, Problem{At: at, Field: j.pathText(at), Says: says, Fix: fix})
}

func (j *judge) steps(n yamldoc.Node) []string { return n.Path()[len(j.Path()):] }

// pathText words a path. The names of the API's own fields are public, and tag keys and typos are not.
func (j *judge) pathText(n yamldoc.Node) text.Text {
	var path text.Text
	for _, step := range j.steps(n) {
		named := func(f karpenter.Field) bool { return f.Name() == step }
		if i, err := strconv.Atoi(step); err == nil && len(step) < 4 {
			path = text.F("%s[%d]", path, i)
		} else if step == "spec" || step == "metadata" || slices.ContainsFunc(j.fields, named) {
			path = text.Join(".", path, text.F("%s", text.Public(step)))
		} else {
			path = text.Join(".", path, text.F("%s", step))
		}
	}
	return path
}

// tablePath returns the path of a node as the table of fields writes it.
func (j *judge) tablePath(n yamldoc.Node) string {
	path, at := "", j.Get("spec")
	for _, step := range j.steps(n)[1:] {
		if at.Kind() == yamldoc.Array {
			path += "[]"
		} else {
			path += "." + step
		}
		at = at.Get(step)
	}
	return strings.TrimPrefix(path, ".")
}

// unknown reports a field that the schema lacks, with the likeliest reason.
func (j *judge) unknown(n yamldoc.Node) {
	here := karpenter.Field{Path: j.tablePath(n)}
	var siblings []string
	fix := text.F("Remove it, or correct its indentation.")
	for _, f := range j.fields {
		if f.Parent() == here.Parent() && f.In(j.release, j.Version) {
			siblings = append(siblings, f.Name())
		}
	}
	if near, found := text.Nearest(here.Name(), siblings); found {
		fix = text.F("Write %s.", text.Public(near))
	}
	for _, f := range j.fields {
		switch first, _ := f.Span.Bounds(); {
		case f.Path != here.Path:
		case f.In(j.release, j.Version):
			fix = text.F("Karpenter %s has this field, so these CRDs are another release's. Upgrade them.", j.release)
		case karpenter.MovedFields[f.Path] != "":
			fix = text.F("In v1 it is %s.", text.Public(karpenter.MovedFields[f.Path]))
		case !f.Span.Has(j.release):
			fix = text.F("It needs Karpenter %s or later.", first)
		default:
			fix = text.F("Only API version %s has it.", text.Public(f.API))
		}
	}
	j.reject(n, text.F("is an unknown field"), fix)
	j.problems[len(j.problems)-1].Unknown = true
}

// Compare lists the fields of a release that a CRD lacks, and those of other releases that it has.
func Compare(crd *install.CRD, v karpenter.Version) (missing, extra []string) {
	api := karpenter.APIVersions.At(v)[0]
	fields := karpenter.Fields(crd.Kind)
	for _, f := range fields {
		parent, name := schemaAt(crd.Schema(api), f.Parent()), f.Name()
		if f.Span.Universal() || !parent.Has("properties") || f.API != "" && f.API != api {
			continue
		}
		wanted := slices.ContainsFunc(fields, func(g karpenter.Field) bool { return g.Path == f.Path && g.In(v, api) })
		if has := parent.Get("properties").Has(name); wanted && !has {
			missing = append(missing, "spec."+f.Path)
		} else if has && !wanted {
			extra = append(extra, "spec."+f.Path)
		}
	}
	return slices.Compact(missing), slices.Compact(extra)
}

func schemaAt(root yamldoc.Node, path string) yamldoc.Node {
	for step := range strings.SplitSeq(strings.TrimSuffix("spec."+path, "."), ".") {
		name, isList := strings.CutSuffix(step, "[]")
		root = root.Get("properties", name)
		if isList {
			root = root.Get("items")
		}
	}
	return root
}
