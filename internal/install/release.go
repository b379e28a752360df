package install

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Tool is what installs a release.
type Tool string

// The tools. Helm stands for bare values, which say nothing about the rest of the command.
const (
	Helm      Tool = "Helm"
	Flux      Tool = "Flux"
	Argo      Tool = "Argo CD"
	Terraform Tool = "Terraform"
)

// CRDPolicy is what becomes of the CRDs that the main chart bundles.
type CRDPolicy int

// The policies.
const (
	CreateCRDs  CRDPolicy = iota // installed once, and never upgraded
	ReplaceCRDs                  // applied on every upgrade
	SkipCRDs
)

const mainChart, crdChart = "karpenter", "karpenter-crd"

// Release is one install of a chart.
type Release struct {
	Tool                                 Tool
	Origin                               Origin
	Name, Namespace, Version, Repository Value
	Values                               Values
	CRDs                                 CRDPolicy

	chart string
	// link reads what the release names in other files, once all are known.
	link func(yields map[string]bool) error
}

func chartOf(name string) string {
	if base := path.Base(strings.TrimSuffix(name, "/")); base == mainChart || base == crdChart {
		return base
	}
	return ""
}

// chooseReleases settles on one release of each chart, and gives the main one the loose values and --set.
func (f *Files) chooseReleases(yields map[string]bool) error {
	for _, r := range f.releases {
		if r.link != nil {
			if err := r.link(yields); err != nil {
				return err
			}
		}
		slot := map[string]**Release{mainChart: &f.chart, crdChart: &f.crdChart}[r.chart]
		if slot == nil {
			continue
		} else if *slot != nil {
			return r.Origin.Errorf("there is another release of %s at %s; pass the files of one install", r.chart, (*slot).Origin)
		}
		*slot = r
	}
	layers, err := f.looseValues()
	if err != nil {
		return err
	}
	if len(f.inputs.Set) > 0 {
		set, err := setLayer(setSource, false, f.inputs.Set...)
		if err != nil {
			return err
		}
		layers = append(layers, set)
	}
	if len(layers) > 0 {
		f.chart = cmp.Or(f.chart, &Release{Tool: Helm, Origin: OriginOf(layers[0])})
		f.chart.Values = append(f.chart.Values, layers...)
	}
	if f.chart != nil && len(f.deployments) > 0 {
		return f.deployments[0].Place().Errorf("this is a rendered chart, and values are given too; pass one or the other")
	}
	return nil
}

func (f *Files) addLayer(r *Release, n yamldoc.Node) error {
	if !n.Exists() {
		return nil
	}
	if r.chart == mainChart {
		n, _ = chartValues(n)
	}
	layer, err := f.layer(n)
	r.Values = append(r.Values, layer)
	return err
}

// addText adds values that are held as one string.
func (f *Files) addText(r *Release, n yamldoc.Node) error {
	inner, err := n.Verbatim().Embedded()
	return cmp.Or(err, f.addLayer(r, inner))
}

func (f *Files) support(kind, name string) yamldoc.Node {
	for _, n := range f.supporting {
		if n.Get("kind").String() == kind && n.At("metadata.name").String() == name {
			return n
		}
	}
	return yamldoc.Node{}
}

func (f *Files) addFlux(doc yamldoc.Node) (bool, error) {
	named := doc.At("spec.chart.spec.chart").String() + doc.At("spec.chartRef.name").String()
	if !mentionsKarpenter.MatchString(named) {
		return false, nil
	}
	doc, err := f.fill(doc)
	if err != nil {
		return false, err
	}
	spec, chart := doc.Get("spec"), doc.At("spec.chart.spec")
	r := &Release{
		Tool: Flux, Origin: OriginOf(doc), Name: cmp.Or(valueOf(spec.Get("releaseName")), valueOf(doc.At("metadata.name"))), Version: valueOf(chart.Get("version")),
		Namespace: cmp.Or(valueOf(spec.Get("targetNamespace")), valueOf(doc.At("metadata.namespace"))), chart: chartOf(named),
	}
	if target := spec.Get("targetNamespace"); target.Exists() && !spec.Has("releaseName") {
		r.Name.Text = target.String() + "-" + r.Name.Text
	}
	if spec.At("upgrade.crds").String() == "CreateReplace" {
		r.CRDs = ReplaceCRDs
	} else if spec.At("install.crds").String() == "Skip" || spec.At("install.skipCRDs").True() {
		r.CRDs = SkipCRDs
	}
	r.link = func(yields map[string]bool) error { return f.linkFlux(r, spec, yields) }
	f.releases = append(f.releases, r)
	return r.chart != "" || spec.Has("chartRef"), nil
}

func (f *Files) linkFlux(r *Release, spec yamldoc.Node, yields map[string]bool) error {
	source, err := f.fill(f.support("OCIRepository", spec.At("chartRef.name").String()))
	if err != nil {
		return err
	} else if source.Exists() {
		r.chart, r.Version = chartOf(source.At("spec.url").String()), cmp.Or(valueOf(source.At("spec.ref.tag")), valueOf(source.At("spec.ref.semver")))
	} else if source = f.support("HelmRepository", spec.At("chart.spec.sourceRef.name").String()); source.Exists() {
		r.Repository = valueOf(source.At("spec.url"))
	}
	if yields[source.File()] = true; r.chart == "" {
		return nil
	} else if spec.Has("postRenderers") {
		return spec.Get("postRenderers").Place().Errorf("post-renderers change what is applied; pass the output of: helm get manifest %s", r.Name.Text)
	}
	for _, ref := range spec.Get("valuesFrom").Items() {
		configMap := f.support(ref.Get("kind").String(), ref.Get("name").String())
		data := configMap.Get("data", cmp.Or(ref.Get("valuesKey").String(), "values.yaml"))
		switch yields[configMap.File()] = true; {
		case data.Exists() && ref.Has("targetPath"):
			err = f.addAssignment(r, data, ref.Get("targetPath").String(), false)
		case data.Exists():
			err = f.addText(r, data)
		case len(f.values) == 0 && !ref.Get("optional").True():
			err = ref.Place().Errorf("the values in %s %s are not among the files; add them with -f, from: helm get values %s", ref.Get("kind"), ref.Get("name"), r.Name.Text)
		}
		if err != nil {
			return err
		}
	}
	return f.addLayer(r, spec.Get("values"))
}

// addAssignment adds one key and value, as helm's --set would.
func (f *Files) addAssignment(r *Release, value yamldoc.Node, key string, asString bool) error {
	value, err := f.fill(value)
	if err != nil {
		return err
	}
	escaped := value.String()
	if !strings.HasPrefix(escaped, "{") {
		escaped = strings.ReplaceAll(strings.ReplaceAll(escaped, `\,`, ","), ",", `\,`)
	}
	layer, err := setLayer(value.Place().String(), asString, key+"="+escaped)
	return cmp.Or(err, f.addLayer(r, layer.PlacedAt(value.Place())))
}

func (f *Files) addArgo(doc yamldoc.Node) (found bool, err error) {
	for _, source := range append(doc.At("spec.sources").Items(), doc.At("spec.source")) {
		chart := chartOf(source.Get("chart").String())
		if url := source.Get("repoURL").String(); !source.Has("chart") && strings.HasPrefix(url, "oci://") {
			chart = chartOf(url)
		}
		if chart == "" {
			continue
		}
		if doc, err = f.fill(doc); err != nil {
			return false, err
		}
		source = doc.Get(source.Path()[len(doc.Path()):]...)
		helm := source.Get("helm")
		r := &Release{
			Tool: Argo, Origin: OriginOf(source), Name: cmp.Or(valueOf(helm.Get("releaseName")), valueOf(doc.At("metadata.name"))), CRDs: ReplaceCRDs, chart: chart,
			Namespace: valueOf(doc.At("spec.destination.namespace")), Version: valueOf(source.Get("targetRevision")), Repository: valueOf(source.Get("repoURL")),
		}
		if helm.Get("skipCrds").True() {
			r.CRDs = SkipCRDs
		}
		r.link = func(yields map[string]bool) error { return f.linkArgo(r, helm, yields) }
		f.releases, found = append(f.releases, r), true
	}
	return found, nil
}

func (f *Files) linkArgo(r *Release, helm yamldoc.Node, yields map[string]bool) error {
	for _, name := range helm.Get("valueFiles").Items() {
		i := f.valuesNamed(name.String())
		if i < 0 && (name.String() == "values.yaml" || helm.Get("ignoreMissingValueFiles").True()) {
			continue // The first is the chart's own.
		} else if i < 0 {
			return name.Place().Errorf("the values file %s is not among the files; add it with -f, or pass the output of: argocd app manifests NAME", name)
		}
		v := f.values[i]
		f.values, yields[v.Name] = slices.Delete(f.values, i, i+1), true
		if err := f.addLayer(r, v.node); err != nil {
			return err
		}
	}
	var err error
	if object := helm.Get("valuesObject"); object.Exists() {
		err = f.addLayer(r, object)
	} else {
		err = f.addText(r, helm.Get("values"))
	}
	for _, p := range helm.Get("parameters").Items() {
		err = cmp.Or(err, f.addAssignment(r, p.Get("value"), p.Get("name").String(), p.Get("forceString").True()))
	}
	return err
}

// valuesNamed finds the values file whose path ends most like a path in a repository.
func (f *Files) valuesNamed(name string) int {
	best, longest := -1, 0
	want := strings.Split(name, "/")
	for i, v := range f.values {
		have, shared := strings.Split(filepath.ToSlash(v.Name), "/"), 0
		for shared < min(len(want), len(have)) && want[len(want)-1-shared] == have[len(have)-1-shared] {
			shared++
		}
		if shared > longest {
			best, longest = i, shared
		}
	}
	return best
}
