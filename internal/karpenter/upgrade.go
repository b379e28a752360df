package karpenter

import "github.com/karp-preflight/karp-preflight/internal/text"

// Supported holds the oldest and newest Kubernetes of each release's compatibility matrix.
var Supported = Varies[[2]Kubernetes]{
	{before("0.34.0"), [2]Kubernetes{23, 28}},
	{before("0.37.0"), [2]Kubernetes{23, 29}},
	{before("1.0.0"), [2]Kubernetes{23, 30}},
	{before("1.0.5"), [2]Kubernetes{25, 30}},
	{before("1.2.0"), [2]Kubernetes{25, 31}},
	{before("1.5.0"), [2]Kubernetes{25, 32}},
	{before("1.6.0"), [2]Kubernetes{26, 33}},
	{before("1.9.0"), [2]Kubernetes{26, 34}},
	{before("1.13.0"), [2]Kubernetes{26, 35}},
	{Always, [2]Kubernetes{26, 36}},
}

// PanicsOutsideMatrix holds the releases that do more than log an unsupported Kubernetes.
var PanicsOutsideMatrix = only("1.1.0", "1.1.1")

// Defects holds what is known to be wrong with a release.
var Defects = Varies[text.Public]{
	{only("1.8.4"), "has a regression in topology spread scheduling, and its own upgrade guide says to avoid it"},
}

// FirstSupporting returns the oldest release whose matrix has a Kubernetes version.
func FirstSupporting(k Kubernetes) (Version, bool) {
	for _, v := range Releases() {
		if bounds := Supported.At(v); bounds[0] <= k && k <= bounds[1] {
			return v, true
		}
	}
	return Version{}, false
}

// LastPatch returns the newest known release of v's line.
func (v Version) LastPatch() Version {
	return Version{v.Major, v.Minor, max(v.Patch, lastPatch[v.Line()])}
}

// Hop is a release that an upgrade has to stop at.
type Hop struct {
	Version Version
	Why     text.Public
}

// Hops returns the releases to install between two others.
func Hops(from, to Version) []Hop {
	var hops []Hop
	if from.Compare(Oldest) < 0 && to.Line() != Oldest.Line() {
		hops = append(hops, Hop{Oldest.LastPatch(), "to migrate from the alpha APIs"})
	}
	if !V1.Has(to) {
		return hops
	}
	if from.Compare(mustParse("0.33.0")) < 0 {
		hops = append(hops, Hop{mustParse("0.37"), "for its conversion webhooks, which 0.32 never had"})
	} else if !V1.Has(from) && !Converts.Has(from) {
		hops = append(hops, Hop{from.LastPatch(), "for its conversion webhooks"})
	}
	if !HasWebhook.Has(to) && from.Compare(mustParse("1.0.6")) < 0 {
		hops = append(hops, Hop{mustParse("1.0"), "to store every object as v1 and tag every instance"})
	}
	return hops
}

// The annotations that conversion from v1beta1 leaves behind.
const (
	KubeletAnnotation = "compatibility.karpenter.sh/v1beta1-kubelet-conversion"
	// UbuntuAnnotation has the word incompatible on a class that had Ubuntu's default images.
	UbuntuAnnotation = "compatibility.karpenter.k8s.aws/v1beta1-ubuntu"
)

// The CRDs that every release needs.
const (
	ClassCRD = "ec2nodeclasses.karpenter.k8s.aws"
	PoolCRD  = "nodepools.karpenter.sh"
	ClaimCRD = "nodeclaims.karpenter.sh"
)

// CRDs lists those three.
func CRDs() []string { return []string{ClassCRD, PoolCRD, ClaimCRD} }

// APIVersions holds the API versions that a release's CRDs serve, the controller's own first.
var APIVersions = Varies[[]string]{
	{since("1.1.0"), []string{"v1"}},
	{V1, []string{"v1", "v1beta1"}},
	{Converts, []string{"v1beta1", "v1"}},
	{Always, []string{"v1beta1"}},
}
