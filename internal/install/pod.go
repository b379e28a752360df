package install

import (
	"cmp"
	"maps"
	"slices"

	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Pod is what decides where the controller can run.
type Pod struct {
	Replicas             int
	DNSPolicy            Value
	HostNetwork          bool
	Labels, NodeSelector map[string]string
	// Affinity holds the required node terms, of which one must hold.
	Affinity    [][]karpenter.Requirement
	Tolerations []Toleration
	// OnePerNode and OnePerZone are the chart's own rules, if they are kept.
	OnePerNode, OnePerZone bool
}

// Toleration is a pod's toleration of a taint.
type Toleration struct{ Key, Operator, Value, Effect string }

// Tolerates reports whether the pod may run on a node with these taints.
func (p Pod) Tolerates(taints []karpenter.Taint) bool {
	return !slices.ContainsFunc(taints, func(taint karpenter.Taint) bool {
		return taint.Effect != "PreferNoSchedule" && !slices.ContainsFunc(p.Tolerations, func(t Toleration) bool {
			return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
				(t.Operator == "Exists" || t.Value == taint.Value)
		})
	})
}

// MaySelect reports whether the pod's node selector agrees with some of a node's labels.
func (p Pod) MaySelect(known map[string]string) bool {
	for key, wanted := range p.NodeSelector {
		if value, has := known[key]; has && value != wanted {
			return false
		}
	}
	return true
}

// Selects reports whether the pod may run on a node with these labels.
func (p Pod) Selects(labels map[string]string) bool {
	for key, value := range p.NodeSelector {
		if labels[key] != value {
			return false
		}
	}
	return len(p.Affinity) == 0 || slices.ContainsFunc(p.Affinity, func(term []karpenter.Requirement) bool {
		return !slices.ContainsFunc(term, func(r karpenter.Requirement) bool {
			var values []string
			if value, has := labels[r.Key]; has {
				values = []string{value}
			}
			return !karpenter.Requirements{r.Key: {r}}.Admits(r.Key, values)
		})
	})
}

func readTolerations(list yamldoc.Node) []Toleration {
	var all []Toleration
	for _, n := range list.Items() {
		all = append(all, Toleration{
			n.Get("key").String(), n.Get("operator").String(), n.Get("value").String(), n.Get("effect").String(),
		})
	}
	return all
}

const requiredTerms = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

func readAffinity(terms yamldoc.Node) [][]karpenter.Requirement {
	var all [][]karpenter.Requirement
	for _, term := range terms.Items() {
		all = append(all, ReadRequirements(term.Get("matchExpressions")))
	}
	return all
}

func spreadsOverZones(constraints yamldoc.Node) bool {
	return slices.ContainsFunc(constraints.Items(), func(n yamldoc.Node) bool {
		return n.Get("topologyKey").String() == karpenter.LabelZone && n.Get("whenUnsatisfiable").String() == "DoNotSchedule"
	})
}

// DefaultPod is the pod of a chart that is given no values.
func DefaultPod(v karpenter.Version) Pod { return (&Release{}).pod(v, mainChart) }

func (r *Release) pod(v karpenter.Version, release string) Pod {
	values := r.Values
	p := Pod{
		Replicas:    2,
		DNSPolicy:   valueOf(values.Get("dnsPolicy")),
		HostNetwork: values.Get("hostNetwork").True(),
		Labels: map[string]string{
			"app.kubernetes.io/name":     cmp.Or(values.Get("nameOverride").String(), mainChart),
			"app.kubernetes.io/instance": release,
		},
		NodeSelector: map[string]string{karpenter.LabelOS: "linux"},
		Tolerations:  []Toleration{{Key: "CriticalAddonsOnly", Operator: "Exists"}},
		Affinity:     [][]karpenter.Requirement{{{Key: karpenter.TagNodePool, Operator: karpenter.DoesNotExist}}},
		OnePerNode:   !values.At("affinity.podAntiAffinity").Exists(),
		OnePerZone:   karpenter.SpreadsOverZones.Has(v),
	}
	if n := values.Get("replicas"); n.Exists() {
		p.Replicas = n.Int()
	}
	if p.DNSPolicy.Text == "" {
		p.DNSPolicy = Value{Text: karpenter.DNSPolicy.At(v), Origin: r.Origin}
	}
	for name, into := range map[string]map[string]string{"podLabels": p.Labels, "nodeSelector": p.NodeSelector} {
		for _, key := range values.Keys(name) {
			into[key] = values.Get(name, key).String()
		}
	}
	maps.DeleteFunc(p.NodeSelector, func(_, value string) bool { return value == "" })
	if n := values.At(requiredTerms); n.Exists() {
		p.Affinity = readAffinity(n)
	}
	if n := values.Get("tolerations"); n.Exists() {
		p.Tolerations = readTolerations(n)
	}
	if n := values.Get("topologySpreadConstraints"); n.Exists() {
		p.OnePerZone = spreadsOverZones(n)
	}
	return p
}
