package kube

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Infrastructure is how an OpenShift cluster describes itself.
type Infrastructure struct{ ID, InternalAPI, Region string }

// Infrastructure returns nil for a cluster that is not OpenShift.
func (c *Client) Infrastructure(ctx context.Context) (*Infrastructure, error) {
	n, err := c.get(ctx, query{groupVersion: "config.openshift.io/v1", resource: "infrastructures", name: "cluster"})
	if !n.Exists() {
		return nil, err
	}
	status := n.Get("status")
	return &Infrastructure{
		status.Get("infrastructureName").String(), status.Get("apiServerInternalURI").String(),
		status.At("platformStatus.aws.region").String(),
	}, nil
}

// Issuer returns the issuer of an OpenShift cluster's service account tokens. One that is known and empty means no STS.
func (c *Client) Issuer(ctx context.Context) (install.Value, error) {
	n, err := c.get(ctx, query{groupVersion: "config.openshift.io/v1", resource: "authentications", name: "cluster"})
	return install.Value{Text: n.At("spec.serviceAccountIssuer").String(), Given: n.Exists()}, err
}

// RunLevel returns a namespace's OpenShift run level. Levels 0 and 1 are exempt from SCCs.
func (c *Client) RunLevel(ctx context.Context, namespace string) (string, error) {
	n, err := c.get(ctx, query{groupVersion: "v1", resource: "namespaces", name: namespace})
	return n.Get("metadata", "labels", "openshift.io/run-level").String(), err
}

// ManagesKarpenter reports whether OpenShift itself runs Karpenter for the cluster.
func (c *Client) ManagesKarpenter(ctx context.Context) (bool, error) {
	for _, name := range []string{
		"openshiftec2nodeclasses.karpenter.hypershift.openshift.io", "karpenters.autoscaling.openshift.io",
	} {
		if crd, err := c.CRD(ctx, name); crd != nil || err != nil {
			return crd != nil, err
		}
	}
	return false, nil
}

// Workers holds what the worker MachineSets launch with, as selector terms.
type Workers struct {
	Subnets, Groups, Images []karpenter.Term
	Profile                 string
}

// Workers reads the worker MachineSets.
func (c *Client) Workers(ctx context.Context) (Workers, error) {
	sets, err := c.read(ctx, query{
		groupVersion: "machine.openshift.io/v1beta1",
		resource:     "machinesets",
		namespace:    "openshift-machine-api",
	})
	var w Workers
	for _, set := range sets {
		role := set.At("spec.template.metadata.labels").Get("machine.openshift.io/cluster-api-machine-role").String()
		if role != "" && role != "worker" {
			continue
		}
		spec := set.At("spec.template.spec.providerSpec.value")
		w.Subnets, w.Images = addTerms(w.Subnets, spec.Get("subnet")), addTerms(w.Images, spec.Get("ami"))
		w.Groups = addTerms(w.Groups, spec.Get("securityGroups").Items()...)
		w.Profile = spec.At("iamInstanceProfile.id").String()
	}
	return w, err
}

func addTerms(terms []karpenter.Term, references ...yamldoc.Node) []karpenter.Term {
	for _, n := range references {
		term := karpenter.Term{ID: n.Get("id").String(), Tags: map[string]string{}}
		for _, filter := range n.Get("filters").Items() {
			if key, isTag := strings.CutPrefix(filter.Get("name").String(), "tag:"); isTag && term.ID == "" {
				term.Tags[key] = filter.Get("values", "0").String()
			}
		}
		same := func(t karpenter.Term) bool { return t.ID == term.ID && maps.Equal(t.Tags, term.Tags) }
		if (term.ID != "" || len(term.Tags) > 0) && !slices.ContainsFunc(terms, same) {
			terms = append(terms, term)
		}
	}
	return terms
}
