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
		j.demand(len(validation.IsDNS1123Subdomain(j.Name)) == 0, j.At("metadata.name"), "must be a name of lower-case letters, digits, - and .")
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

func (j *judge) selector(list yamldoc.Node, mayBeEmpty bool, exclusive ...string) {
	j.demand(mayBeEmpty || len(list.Items()) > 0, list, "cannot be empty")
	selecting := []string{"id", "name", "tags", "alias", "ssmParameter", "instanceMatchCriteria"}
	for _, term := range list.Items() {
		j.demand(present(term, slices.Clone(selecting)...) > 0, term, "needs a field that selects, such as tags or id")
		tags := term.Get("tags").StringMap()
		j.demand(len(tags) <= 20, term.Get("tags"), "may have at most 20 tags")
		j.demand(!term.Get("tags").Has("") && !slices.Contains(slices.Collect(maps.Values(tags)), ""), term.Get("tags"), "may have no empty key or value")
	}
	// The CRD's rule rejects a term that mixes its fields only if every term does.
	for _, key := range exclusive {
		mixed := func(term yamldoc.Node) bool { return term.Get(key).Exists() && present(term, term.Keys()...) > 1 }
		j.demand(len(list.Items()) == 0 || len(slices.DeleteFunc(list.Items(), mixed)) > 0, list.Get("0", key), "cannot be set beside other fields of a term")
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
	for _, key := range []string{"role", "instanceProfile"} {
		j.demand(!spec.Get(key).Exists() || spec.Get(key).String() != "", spec.Get(key), "cannot be empty")
	}
	for _, key := range spec.Get("tags").Keys() {
		j.demand(!karpenter.RestrictedTag(j.release, beta, key), spec.Get("tags", key), "is a restricted tag, which only Karpenter may set")
	}
	roots := 0
	for _, device := range spec.Get("blockDeviceMappings").Items() {
		if ebs := device.Get("ebs"); ebs.Exists() {
			j.demand(present(ebs, "snapshotID", "volumeSize") > 0, ebs, "needs snapshotID or volumeSize")
			j.demand(!ebs.Has("volumeInitializationRate") || ebs.Has("snapshotID"), ebs, "needs snapshotID for its volumeInitializationRate")
		}
		if device.Get("rootVolume").True() {
			roots++
			j.demand(roots == 1, device.Get("rootVolume"), "may be true for one mapping only")
		}
	}
	group := spec.Get("placementGroupSelector")
	j.demand(!group.Exists() || present(group, "id", "name") == 1, group, "must have exactly one of name and id")
	j.kubeletRules(spec.Get("kubelet"))
}

func (j *judge) imageRules(spec yamldoc.Node) {
	terms, family := spec.Get("amiSelectorTerms").Items(), spec.Get("amiFamily")
	aliased := false
	for _, term := range terms {
		j.demand(!term.Get("id").Exists() || present(term, "alias", "tags", "name", "owner") == 0, term.Get("id"), "cannot be set beside other fields of a term")
		if n := term.Get("alias"); n.Exists() {
			name, version, _ := strings.Cut(n.String(), "@")
			implied := karpenter.Alias{Family: name}.AMIFamily()
			aliased = true
			j.demand(len(terms) == 1 && present(term, "tags", "name", "owner") == 0, n, "must be the only field of the only term")
			j.demand(implied != "" && implied != karpenter.Ubuntu, n, "must name al2, al2023, bottlerocket or a Windows family")
			j.demand(!strings.HasPrefix(name, "windows") || version == karpenter.Latest, n, "must be @latest for Windows")
			j.demand(implied == "" || slices.Contains([]string{"", implied, karpenter.Custom}, family.String()), family, "must be the alias's family, or Custom")
		}
	}
	j.demand(aliased || family.Exists(), family, "is required where no term has an alias")
}

var evictionSignal = regexp.MustCompile(`^(?:(?:memory|pid)\.available|(?:node|image)fs\.(?:available|inodesFree))$`)

func (j *judge) kubeletRules(n yamldoc.Node) {
	high, low := n.Get("imageGCHighThresholdPercent"), n.Get("imageGCLowThresholdPercent")
	j.demand(!high.Exists() || !low.Exists() || high.Int() > low.Int(), high, "must be above imageGCLowThresholdPercent")
	j.demand(slices.Equal(n.Get("evictionSoft").Keys(), n.Get("evictionSoftGracePeriod").Keys()), n.Get("evictionSoft"), "must have the same keys as evictionSoftGracePeriod")
	for _, eviction := range []string{"evictionHard", "evictionSoft"} {
		for _, key := range n.Get(eviction).Keys() {
			j.demand(evictionSignal.MatchString(key), n.Get(eviction, key), "must be an eviction signal, such as memory.available")
		}
	}
	for _, reserved := range []string{"kubeReserved", "systemReserved"} {
		for _, key := range n.Get(reserved).Keys() {
			j.demand(slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, key), n.Get(reserved, key), "must be cpu, memory, ephemeral-storage or pid")
		}
	}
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
		j.label(n.Get("key"), r.Key)
		j.demand(r.Operator != karpenter.In || len(r.Values) > 0, n, "needs values for the operator In")
		j.demand(r.Operator != karpenter.In || len(r.Values) == 0 || r.MinValues <= len(r.Values), n.Get("minValues"), "is more than the number of values")
		if slices.Contains([]string{karpenter.Gt, karpenter.Lt, karpenter.Gte, karpenter.Lte}, r.Operator) {
			bound, err := strconv.Atoi(strings.Join(r.Values, " "))
			j.demand(err == nil && bound >= 0, n.Get("values"), "must be one whole number, zero or more")
		}
	}
	for _, key := range labels.Keys() {
		j.label(labels.Get(key), key)
		j.demand(len(validation.IsValidLabelValue(labels.Get(key).String())) == 0, labels.Get(key), "must be a label's value: up to 63 letters, digits, -, _ and .")
	}
	for _, budget := range spec.At("disruption.budgets").Items() {
		j.demand(present(budget, "schedule", "duration") != 1, budget, "must have schedule and duration together")
	}
	if after := spec.At("disruption.consolidateAfter"); j.Version == "v1beta1" && spec.At("disruption.consolidationPolicy").String() == "WhenEmpty" {
		j.demand(after.Exists(), after, "is required with WhenEmpty")
	} else if j.Version == "v1beta1" {
		j.demand(!after.Exists() || after.String() == "Never", after, "can only be Never with WhenUnderutilized")
	}
	if spec.Get("replicas").Exists() {
		j.demand(!spec.Has("weight"), spec.Get("weight"), "cannot be set beside replicas")
		j.demand(len(spec.Get("limits").Keys()) == present(spec.Get("limits"), "nodes"), spec.Get("limits"), "can only limit nodes beside replicas")
	}
	j.kubeletRules(spec.At("template.spec.kubelet"))
}
