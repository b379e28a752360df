// Package checks predicts whether Karpenter will work, before it is installed
// or upgraded. It judges and words findings, and never prints.
package checks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/karp-preflight/karp-preflight/awsenv"
	"github.com/karp-preflight/karp-preflight/report"
)

// File is the content of an input.
type File struct {
	// Name is how findings and errors refer to the file.
	Name    string
	Content []byte
	// Folder is set for a file that was found in a folder, where files that are not Karpenter's are passed over.
	Folder string
}

// Options hold the raw inputs of a run. Each is described with its flag in docs/usage.md.
type Options struct {
	Cluster, Role string
	// Region is used only when there is no Env.
	Region      string
	ProbeAsRole bool
	PolicyFiles []File
	// ContextKeys are written KEY=VALUE.
	ContextKeys []string

	KarpenterVersion, FromVersion, KubernetesVersion string
	Platform                                         string
	Namespace, ServiceAccount, Release               string
	// A nil setting is not given, and an empty one is known to be unset.
	ClusterEndpoint, InterruptionQueue *string
	IsolatedVPC                        *bool

	Files []File
	Set   []string
	Vars  map[string]string
	// Getenv supplies settings and placeholders that nothing else does. It may be nil.
	Getenv func(name string) string

	// Kube is the way to the cluster, or nil. KubeViaEKS finds one through the Env.
	Kube       *rest.Config
	KubeViaEKS bool

	// Only, Skip and Require hold check IDs or their prefixes.
	Only, Skip, Require []string
	Waivers             *File
	// Name is what a waiver's target is compared with, beside the cluster's name.
	Name string

	// Progress, if set, is told of each check that ends. Calls do not overlap.
	Progress func(done, total int)
	// Now defaults to the clock.
	Now time.Time
}

// Run makes the checks. A nil env is offline: only what the files show is judged.
//
// An error means that the run could not start. Whatever is not done when ctx
// ends is reported as unknown.
func Run(ctx context.Context, env *awsenv.Env, opts Options) (*report.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chosen, err := choose(opts)
	if err != nil {
		return nil, err
	}
	waivers, err := readWaivers(opts.Waivers)
	if err != nil {
		return nil, err
	}
	r, err := prepare(ctx, env, opts)
	if err != nil {
		return nil, err
	}
	if env != nil && chosen.runs(principalCheck) {
		if err := r.SettleRole(ctx); err != nil {
			return nil, err
		}
	} else if env == nil && len(opts.Files)+len(opts.Set) == 0 && opts.Kube == nil && opts.ClusterEndpoint == nil &&
		opts.InterruptionQueue == nil {
		return nil, errors.New("there is nothing to check offline; pass Helm values or manifests with -f")
	}
	return r.report(ctx, chosen, waivers, r.runAll(ctx, chosen)), nil
}

// Info describes a check.
type Info struct {
	ID, Title, Explanation string
	// Needs lists the checks whose faults can block this one.
	Needs []string
	// Offline is set if files alone can show something.
	Offline bool
	Codes   []Code
}

// Code describes one kind of finding.
type Code struct{ Code, Meaning string }

// Catalog lists the checks, in the order in which Karpenter would meet their faults.
func Catalog() []Info {
	var all []Info
	for _, c := range catalog() {
		info := Info{ID: c.id, Title: c.title, Explanation: c.explanation, Offline: c.offline}
		for _, need := range c.needs {
			info.Needs = append(info.Needs, need.id)
		}
		for _, code := range c.codes {
			info.Codes = append(info.Codes, Code{code.name, code.meaning})
		}
		all = append(all, info)
	}
	return all
}

func catalog() []*check {
	return []*check{
		settingsCheck, crdVersionsCheck, webhookCheck, schemaCheck, placementCheck, openShiftCheck,
		principalCheck, trustCheck, endpointCheck, versionCheck, queueCheck, queueAccessCheck, deliveryCheck, pricingCheck,
		readCheck,
		imagesCheck, subnetsCheck, groupsCheck, vpcCheck, capacityCheck, nodeRoleCheck, profilesCheck, passRoleCheck,
		poolClassCheck, typesCheck, launchCheck, spotRoleCheck, quotaCheck, storageCheck, userDataCheck, networkCheck, joinCheck,
		csrCheck,
	}
}

// check is one question about an install.
type check struct {
	id, title, explanation string
	// needs holds the checks that report the faults which can block this one.
	needs []*check
	// reports is the error by which other checks learn of this one's fault.
	reports error
	offline bool
	codes   []*code
	// run records findings in c. An error is treated as by scope.note.
	run func(ctx context.Context, c *scope) error
}

// code is a kind of finding. Its name is public, and is never reused.
type code struct{ name, meaning string }

// Every check can give these.
var (
	verified    = &code{"verified", "The check passed."}
	notVerified = &code{"not-verified", "Something that matters could not be found out."}
)

func checkNamed(id string) (*check, error) {
	var ids []string
	for _, c := range catalog() {
		ids = append(ids, c.id)
		if c.id == id {
			return c, nil
		}
	}
	return nil, fmt.Errorf("there is no check %q%s", id, didYouMean(id, ids))
}
