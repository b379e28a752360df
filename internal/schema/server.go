package schema

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Server judges objects of one kind and version with the API server's own libraries.
type Server struct {
	shape  *structural.Structural
	values validation.SchemaValidator
	rules  *cel.Validator
}

// NewServer compiles one version of a CRD.
func NewServer(crd *install.CRD, version string) (*Server, error) {
	var external apiextensionsv1.JSONSchemaProps
	var props apiextensions.JSONSchemaProps
	err := json.Unmarshal(crd.Schema(version).JSON(), &external)
	if err == nil {
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &props, nil)
	}
	s := &Server{}
	if err == nil {
		s.shape, err = structural.NewStructural(&props)
	}
	if err == nil {
		s.values, _, err = validation.NewSchemaValidator(&props)
	}
	if err != nil {
		return nil, text.Errorf("the schema of the CRD %s cannot be used: %s", crd.Name, fmt.Sprint(err))
	}
	s.rules = cel.NewValidator(s.shape, true, celconfig.PerCallLimit)
	return s, nil
}

// Judge prunes, defaults and validates an object as a create with strict field validation does.
func (s *Server) Judge(ctx context.Context, o install.Object, v karpenter.Version) ([]Problem, error) {
	var object map[string]any
	if err := kubejson.Unmarshal(o.JSON(), &object); err != nil {
		return nil, err
	}
	delete(object, "status")
	j := newJudge(o, v)
	j.envelope()
	j.changeRules()
	for _, path := range pruning.PruneWithOptions(object, s.shape, true,
		structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		if strings.HasPrefix(path, "spec.") {
			j.unknown(find(o.Node, path))
		}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, s.shape)
	defaulting.Default(object, s.shape)
	errs := append(validation.ValidateCustomResource(nil, object, s.values),
		listtype.ValidateListSetsAndMaps(nil, s.shape, object)...)
	blocking := []field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}
	if s.rules != nil && !slices.ContainsFunc(errs, func(e *field.Error) bool { return slices.Contains(blocking, e.Type) }) {
		broken, _ := s.rules.Validate(ctx, nil, s.shape, object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field+a.Detail, b.Field+b.Detail) })
	for _, e := range errs {
		// The error's own text would quote the value, which may be user data.
		n := find(o.Node, e.Field)
		detail := text.Public(text.Printable(strings.TrimPrefix(e.Detail, e.Field+" in body ")))
		if e.Type == field.ErrorTypeRequired {
			j.reject(n, text.F("is required"), text.Text{})
		} else if e.Type == field.ErrorTypeTypeInvalid && strings.Contains(e.Detail, "type string") {
			j.reject(n, text.F("must be of type string"), quoteHint(n, "string"))
		} else if !strings.Contains(e.Detail, "must validate at least one schema") {
			j.reject(n, text.Join(": ", text.F("breaks a rule of the CRD"), text.F("%s", detail)), text.Text{})
		}
	}
	return j.problems, ctx.Err()
}

// find follows a path as the API server prints it, in which a key may itself hold dots.
func find(n yamldoc.Node, path string) yamldoc.Node {
	path = strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimPrefix(path, "<nil>"))
	for path != "" {
		step, _, _ := strings.Cut(path, ".")
		for _, key := range n.Keys() {
			if len(key) > len(step) && strings.HasPrefix(path+".", key+".") {
				step = key
			}
		}
		n, path = n.Get(step), strings.TrimPrefix(path[len(step):], ".")
	}
	return n
}
