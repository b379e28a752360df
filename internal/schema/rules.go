package schema

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// demand rejects a node unless a rule holds.
func (j *judge) demand(holds bool, at yamldoc.Node, says text.Public) {
	if !holds {
		j.reject(at, text.F("%s", says), text.Text{})
	}
}

// envelope judges what lies outside the spec.
func (j *judge) envelope() {
	if !j.At("metadata.generateName").Exists() {
		j.demand(len(validation.IsDNS1123Subdomain(j.Name)) == 0, j.At("metadata.name"),
			"must be a name of lower-case letters, digits, - and .")
	}
	for _, key := range j.Keys() {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, key) {
			j.reject(j.Get(key), text.F("is an unknown field"), text.F("Remove it, or indent it under spec."))
		}
	}
}

func present(n yamldoc.Node, keys ...string) int {
	return len(slices.DeleteFunc(keys, func(key string) bool { return !n.Get(key).Exists() }))
}

func (j *judge) selector(list yamldoc.Node, optional bool, exclusive ...string) {
	j.demand(optional && !list.Exists() || len(list.Items()) > 0, list, "cannot be empty")
	selecting := []string{"id", "name", "tags", "alias", "ssmParameter", "instanceMatchCriteria"}
	for _, term := range list.Items() {
		j.demand(present(term, slices.Clone(selecting)...) > 0, term, "needs a field that selects, such as tags or id")
		tags := term.Get("tags").StringMap()
		j.demand(len(tags) <= 20, term.Get("tags"), "may have at most 20 tags")
		j.demand(!term.Get("tags").Has("") && !slices.Contains(slices.Collect(maps.Values(tags)), ""), term.Get("tags"),
			"may have no empty key or value")
	}
	// The CRD's rule rejects a term that mixes its fields only if every term does.
	for _, key := range exclusive {
		mixed := func(term yamldoc.Node) bool { return term.Get(key).Exists() && present(term, term.Keys()...) > 1 }
		j.demand(len(list.Items()) == 0 || len(slices.DeleteFunc(list.Items(), mixed)) > 0, list.Get("0", key),
			"cannot be set beside other fields of a term")
	}
}

func (j *judge) classRules(spec yamldoc.Node) {
	beta, images := j.Version == "v1beta1", spec.Get("amiSelectorTerms")
	j.selector(spec.Get("subnetSelectorTerms"), false, "id")
	j.selector(spec.Get("securityGroupSelectorTerms"), false, "id", "name")
	j.selector(spec.Get("capacityReservationSelectorTerms"), true, "id")
	if beta {
		j.selector(images, spec.Get("amiFamily").String() != karpenter.Custom, "id")
	} else {
		j.selector(images, false)
		j.imageRules(spec)
	}
	j.demand(present(spec, "role", "instanceProfile") == 1, spec, "must have exactly one of role and instanceProfile")
	for _, n := range []yamldoc.Node{spec.Get("role"), spec.Get("instanceProfile"), spec.At("placementGroupSelector.name")} {
		j.demand(!n.Exists() || n.String() != "", n, "cannot be empty")
	}
	for _, key := range spec.Get("tags").Keys() {
		j.demand(!karpenter.RestrictedTag(j.release, beta, key), spec.Get("tags", key),
			"is a restricted tag, which only Karpenter may set")
	}
	j.deviceRules(spec.Get("blockDeviceMappings"))
	j.interfaceRules(spec.Get("networkInterfaces"))
	group, tracking := spec.Get("placementGroupSelector"), spec.Get("connectionTracking")
	j.demand(!group.Exists() || present(group, "id", "name") == 1, group, "must have exactly one of name and id")
	j.demand(!tracking.Exists() || len(tracking.StringMap()) > 0, tracking, "needs at least one timeout")
	j.kubeletRules(spec.Get("kubelet"))
}

func (j *judge) deviceRules(mappings yamldoc.Node) {
	roots := 0
	for _, device := range mappings.Items() {
		if ebs := device.Get("ebs"); ebs.Exists() {
			j.demand(present(ebs, "snapshotID", "volumeSize") > 0, ebs, "needs snapshotID or volumeSize")
			j.demand(!ebs.Has("volumeInitializationRate") || ebs.Has("snapshotID"), ebs,
				"needs snapshotID for its volumeInitializationRate")
			j.demand(!oversized(ebs.Get("volumeSize").String()), ebs.Get("volumeSize"),
				"may be at most 59000Gi, 64000G, 58Ti or 64T")
		}
		if device.Get("rootVolume").True() {
			roots++
			j.demand(roots == 1, device.Get("rootVolume"), "may be true for one mapping only")
		}
	}
}

func oversized(size string) bool {
	unit := strings.TrimLeft(size, "0123456789")
	number, _ := strconv.Atoi(strings.TrimSuffix(size, unit))
	most, known := karpenter.MaxVolumeSize[unit]
	return known && number > most
}

func (j *judge) interfaceRules(list yamldoc.Node) {
	type slot struct{ card, device int }
	kinds, hasEFA := map[slot]string{}, map[int]bool{}
	for _, n := range list.Items() {
		at := slot{n.Get("networkCardIndex").Int(), n.Get("deviceIndex").Int()}
		kind := n.Get("interfaceType").String()
		j.demand(kinds[at] == "", n, "has the card and device of another interface")
		j.demand(kind != "efa-only" || !hasEFA[at.card], n, "is a second efa-only interface on its card")
		kinds[at], hasEFA[at.card] = kind, hasEFA[at.card] || kind == "efa-only"
	}
	j.demand(len(kinds) == 0 || kinds[slot{}] == "interface", list, "needs one of the type interface on card 0, device 0")
}

func (j *judge) imageRules(spec yamldoc.Node) {
	terms, family := spec.Get("amiSelectorTerms").Items(), spec.Get("amiFamily")
	aliased := false
	for _, term := range terms {
		j.demand(!term.Get("id").Exists() || present(term, "alias", "tags", "name", "owner") == 0, term.Get("id"),
			"cannot be set beside other fields of a term")
		if n := term.Get("alias"); n.Exists() {
			name, version, _ := strings.Cut(n.String(), "@")
			implied := karpenter.Alias{Family: name}.AMIFamily()
			aliased = true
			j.demand(len(n.String()) <= 30, n, "may have at most 30 characters")
			j.demand(len(terms) == 1 && present(term, "tags", "name", "owner") == 0, n, "must be the only field of the only term")
			j.demand(implied != "" && implied != karpenter.Ubuntu, n, "must name al2, al2023, bottlerocket or a Windows family")
			j.demand(!strings.HasPrefix(name, "windows") || version == karpenter.Latest, n, "must be @latest for Windows")
			j.demand(implied == "" || slices.Contains([]string{"", implied, karpenter.Custom}, family.String()), family,
				"must be the alias's family, or Custom")
		}
	}
	j.demand(aliased || family.Exists(), family, "is required where no term has an alias")
}

var evictionSignal = regexp.MustCompile(`^(?:(?:memory|pid)\.available|(?:node|image)fs\.(?:available|inodesFree))$`)

func (j *judge) kubeletRules(n yamldoc.Node) {
	high, low := n.Get("imageGCHighThresholdPercent"), n.Get("imageGCLowThresholdPercent")
	j.demand(!high.Exists() || !low.Exists() || high.Int() > low.Int(), high, "must be above imageGCLowThresholdPercent")
	signals := func(key string) []string { return slices.Sorted(maps.Keys(n.Get(key).StringMap())) }
	j.demand(slices.Equal(signals("evictionSoft"), signals("evictionSoftGracePeriod")), n.Get("evictionSoft"),
		"must have the same keys as evictionSoftGracePeriod")
	for _, eviction := range []string{"evictionHard", "evictionSoft"} {
		for _, key := range n.Get(eviction).Keys() {
			j.demand(evictionSignal.MatchString(key), n.Get(eviction, key),
				"must be an eviction signal, such as memory.available")
		}
	}
	for _, reserved := range []string{"kubeReserved", "systemReserved"} {
		for _, key := range n.Get(reserved).Keys() {
			j.demand(slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, key), n.Get(reserved, key),
				"must be cpu, memory, ephemeral-storage or pid")
		}
	}
}

// qualifiedName is what the CRDs allow as a key of a label or a taint. Unlike Kubernetes itself, they set no length.
var qualifiedName = regexp.MustCompile(`^(?:[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?$`)

func (j *judge) name(n yamldoc.Node) {
	j.demand(!n.Exists() || qualifiedName.MatchString(n.String()), n,
		"must be letters, digits, -, _ and ., after a domain and a slash if any")
}

func (j *judge) label(at yamldoc.Node, key string) {
	if !karpenter.RestrictedLabel(j.release, key) {
		return
	}
	var fix text.Text
	if near, found := text.Nearest(key, karpenter.Labels(j.release)); found {
		fix = text.F("Write %s.", text.Public(near))
	}
	j.reject(at, text.F("names %s, a label that is restricted or that Karpenter %s does not know", key, j.release), fix)
}

func (j *judge) poolRules(spec yamldoc.Node) {
	list, labels := spec.At("template.spec.requirements"), spec.At("template.metadata.labels")
	for i, r := range install.ReadRequirements(list) {
		n := list.Get(strconv.Itoa(i))
		j.name(n.Get("key"))
		j.label(n.Get("key"), r.Key)
		j.demand(r.Operator != karpenter.In || len(r.Values) > 0, n, "needs values for the operator In")
		j.demand(r.Operator != karpenter.In || len(r.Values) == 0 || r.MinValues <= len(r.Values), n.Get("minValues"),
			"is more than the number of values")
		if slices.Contains([]string{karpenter.Gt, karpenter.Lt, karpenter.Gte, karpenter.Lte}, r.Operator) {
			bound, err := strconv.Atoi(strings.Join(r.Values, " "))
			j.demand(err == nil && bound >= 0, n.Get("values"), "must be one whole number, zero or more")
		}
	}
	for _, key := range labels.Keys() {
		j.label(labels.Get(key), key)
		j.demand(len(validation.IsValidLabelValue(labels.Get(key).String())) == 0, labels.Get(key),
			"must be a label's value: up to 63 letters, digits, -, _ and .")
	}
	for _, taint := range append(spec.At("template.spec.taints").Items(), spec.At("template.spec.startupTaints").Items()...) {
		j.name(taint.Get("key"))
		j.name(taint.Get("value"))
	}
	for _, key := range []string{"group", "kind", "name"} {
		part := spec.At("template.spec.nodeClassRef").Get(key)
		j.demand(part.String() != "" || !karpenter.NeedsWholeRef.Has(j.release), part, "cannot be empty")
	}
	j.disruptionRules(spec.Get("disruption"))
	if spec.Get("replicas").Exists() {
		j.demand(!spec.Has("weight"), spec.Get("weight"), "cannot be set beside replicas")
		j.demand(len(spec.Get("limits").Keys()) == present(spec.Get("limits"), "nodes"), spec.Get("limits"),
			"can only limit nodes beside replicas")
	}
	j.kubeletRules(spec.At("template.spec.kubelet"))
}

func (j *judge) disruptionRules(n yamldoc.Node) {
	for _, budget := range n.Get("budgets").Items() {
		j.demand(present(budget, "schedule", "duration") != 1, budget, "must have schedule and duration together")
	}
	switch after := n.Get("consolidateAfter"); {
	case j.Version != "v1beta1":
	case n.Get("consolidationPolicy").String() == "WhenEmpty":
		j.demand(after.Exists(), after, "is required with WhenEmpty")
	default:
		j.demand(!after.Exists() || after.String() == "Never", after, "can only be Never with WhenUnderutilized")
	}
}

// changeRules judges the change from the object of this name that the cluster has.
func (j *judge) changeRules() {
	if !j.Installed.Exists() {
		return
	}
	unchanged := func(path string) {
		if before := j.Installed.At(path).String(); before != j.At(path).String() {
			j.reject(j.At(path), text.F("differs from the cluster's, and cannot be changed"),
				text.F("Give the object a new name, and move to that."))
		}
	}
	switch ref := "spec.template.spec.nodeClassRef."; {
	case j.Kind == install.KindClass && karpenter.FixesRole.Has(j.release):
		unchanged("spec.role")
	case j.Kind == install.KindPool && karpenter.NeedsWholeRef.Has(j.release) && j.Installed.At(ref+"group").String() != "":
		unchanged(ref + "group")
		unchanged(ref + "kind")
	}
}
