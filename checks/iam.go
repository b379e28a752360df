package checks

import (
	"context"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/awserr"
	"github.com/karp-preflight/karp-preflight/internal/fact"
	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/policy"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

var (
	pricingDenied   = &code{"pricing-denied", "The principal may not call pricing:GetProducts in the pricing region."}
	readDenied      = &code{"read-denied", "The principal may not make one of Karpenter's reads."}
	profileDenied   = &code{"instance-profile-denied", "The principal may not manage instance profiles."}
	passRoleDenied  = &code{"pass-role-denied", "The principal may not pass the node role to EC2."}
	spotRoleMissing = &code{
		"spot-role-missing", "The account lacks the service-linked role for spot, and Karpenter may not create it.",
	}
)

var pricingCheck = &check{
	id:    "pricing.access",
	title: "Karpenter may read prices",
	explanation: "Karpenter calls pricing:GetProducts in ap-south-1, eu-central-1, cn-northwest-1 or us-east-1, " +
		"by the prefix of the cluster's region. " +
		"A service control policy that locks regions often forgets that one.",
	needs: []*check{principalCheck},
	codes: []*code{pricingDenied},
	run:   checkPricing,
}

var readCheck = &check{
	id:          "iam.read",
	title:       "Karpenter may describe EC2 and read SSM",
	explanation: "Covers each Describe call and SSM parameter that this release reads with these node classes, and none that it does not.",
	needs:       []*check{principalCheck, endpointCheck},
	codes:       []*code{readDenied},
	run:         checkReads,
}

var profilesCheck = &check{
	id:    "iam.instance-profiles",
	title: "Karpenter may manage instance profiles",
	explanation: "A class with spec.role has Karpenter create, tag and delete an instance profile. " +
		"From 1.7 it also lists profiles, whatever the classes say.",
	needs: []*check{principalCheck},
	codes: []*code{profileDenied},
	run:   checkProfiles,
}

var passRoleCheck = &check{
	id:    "iam.pass-role",
	title: "Karpenter may pass the node role",
	explanation: "Simulates iam:PassRole on the node role's real ARN, path included, " +
		"whether the class names the role or an instance profile that holds it.",
	needs: []*check{principalCheck, nodeRoleCheck},
	codes: []*code{passRoleDenied},
	run:   perClass(checkPassRole),
}

var spotRoleCheck = &check{
	id:          "iam.spot-role",
	title:       "The account can launch spot",
	explanation: "Spot needs the service-linked role AWSServiceRoleForEC2Spot, or the right to create it on first use.",
	needs:       []*check{principalCheck},
	codes:       []*code{spotRoleMissing},
	run:         checkSpotRole,
}

func checkPricing(ctx context.Context, c *scope) error {
	k := c.Karpenter()
	calls := k.PricingCalls()
	if k.IsolatedVPC {
		return skip(text.F("With isolatedVPC, Karpenter uses its built-in prices."))
	} else if len(calls) == 0 {
		return skip(text.F("This partition has no Pricing API that Karpenter uses."))
	}
	probe := func(ctx context.Context) (struct{}, error) { return struct{}{}, c.AWS.Probe(ctx, calls[0]) }
	fact.Start(ctx, probe)
	j, err := c.judge(ctx)
	if err != nil {
		return err
	}
	answers := j.Ask(ctx, calls)
	var evidence []fact.Evidence
	if _, answered := account.Optional(ctx, probe); answered && j.Live == nil {
		evidence = live(text.F("the Pricing API answers in %s", karpenter.PricingRegion(c.Region)))
	}
	c.record(ctx, pricingDenied, j, answers, evidence...)
	return nil
}

// readCalls returns the reads of all controllers. With an error, those for published images are missing.
func (r *run) readCalls(ctx context.Context) ([]karpenter.Call, error) {
	classes, err := r.classSpecs(ctx)
	var calls []karpenter.Call
	for _, k := range r.Controllers(ctx) {
		calls = append(calls, k.Reads(classes)...)
		for _, class := range classes {
			var version karpenter.Kubernetes
			if _, published := class.Alias(); published {
				if version, err = r.KubernetesVersion(ctx); err != nil {
					continue
				}
			}
			calls = append(calls, k.ParameterReads(class, version)...)
		}
	}
	return distinctCalls(calls), err
}

func checkReads(ctx context.Context, c *scope) error {
	calls, err := c.readCalls(ctx)
	c.note(ctx, err)
	return c.permit(ctx, readDenied, calls)
}

func distinctCalls(calls []karpenter.Call) (kept []karpenter.Call) {
	seen := map[string]bool{}
	for _, call := range calls {
		if key := call.Key(); !seen[key] {
			seen[key], kept = true, append(kept, call)
		}
	}
	return kept
}

// namesMatter reports whether a policy that can be read tests which class or pool a request is for.
// If none does, requests that differ only in those names are one question.
func (r *run) namesMatter(ctx context.Context) (bool, error) {
	if len(r.Classes) < 2 && len(r.Pools) < 2 {
		return true, nil
	}
	j, err := r.judge(ctx)
	if err != nil {
		return false, err
	}
	fact.Start(ctx, r.AWS.SCPs)
	identity, err := r.Documents(ctx)
	policies, _ := j.Documents(ctx)
	scps, _ := account.Optional(ctx, r.AWS.SCPs)
	for _, d := range slices.Concat(identity, policies.Boundary, j.Session, slices.Concat(scps...)) {
		for _, s := range d.Statement {
			if slices.ContainsFunc(s.Tests(), testsAName) {
				return true, nil
			}
		}
	}
	return false, err
}

func testsAName(t policy.Test) bool {
	named := strings.HasSuffix(t.Key, karpenter.TagNodePool) || strings.HasSuffix(t.Key, karpenter.TagNodeClass)
	return named && t.Operator != "Null" && !slices.Equal(t.Values, policy.List{"*"})
}

func (r *run) profileCalls(ctx context.Context, ownNames bool) ([]karpenter.Call, error) {
	classes, err := r.classSpecs(ctx)
	var calls []karpenter.Call
	for _, k := range r.Controllers(ctx) {
		calls = append(calls, k.ProfileCleanup()...)
		for _, class := range classes {
			name := classes[0].Name
			if ownNames {
				name = class.Name
			}
			calls = append(calls, k.ProfileCalls(class, name)...)
		}
	}
	return distinctCalls(calls), err
}

func checkProfiles(ctx context.Context, c *scope) error {
	ownNames, err := c.namesMatter(ctx)
	if err != nil {
		return err
	}
	calls, err := c.profileCalls(ctx, ownNames)
	c.note(ctx, err)
	if len(calls) == 0 {
		return skip(text.F("No node class has spec.role, so Karpenter leaves instance profiles alone."))
	}
	return c.permit(ctx, profileDenied, calls)
}

func checkPassRole(ctx context.Context, c *scope, class *install.Class) error {
	role, err := c.NodeRole(ctx, class)
	if err == nil {
		err = c.permit(ctx, passRoleDenied, []karpenter.Call{c.Karpenter().PassRole(role.ARN).Tagged(role.Tags)})
	}
	for i := range c.findings {
		if f := &c.findings[i]; f.code == passRoleDenied {
			f.cause, f.origin = append(f.cause, role.ARN), roleOrigin(class)
		}
	}
	return err
}

func spotPools(pools []*install.Pool) []*install.Pool {
	return slices.DeleteFunc(slices.Clone(pools), func(p *install.Pool) bool {
		return !p.Allows(karpenter.LabelCapacityType, karpenter.Spot)
	})
}

func checkSpotRole(ctx context.Context, c *scope) error {
	pools, err := c.NodePools(ctx)
	pools = spotPools(pools)
	if err != nil {
		return err
	} else if len(pools) == 0 {
		return skip(text.F("No node pool is known to allow spot."))
	}
	if _, err = c.AWS.Role(ctx, karpenter.SpotRoleName); err == nil {
		c.pass(ctx, text.F("%s exists.", text.Public(karpenter.SpotRoleName)), live(text.F("IAM describes it")))
		return nil
	} else if !awserr.Is(err, awserr.NotFound) {
		return err
	}
	j, err := c.judge(ctx)
	if err != nil {
		return err
	}
	answers := j.Ask(ctx, []karpenter.Call{c.Karpenter().CreateSpotRole()})
	if len(answers[0].Denials) == 0 {
		c.record(ctx, spotRoleMissing, j, answers)
		return nil
	}
	f := finding{
		code:   spotRoleMissing,
		origin: requirementsOrigin(pools[0]),
		message: text.F("%s allows spot, but the account has no %s.",
			poolText(pools[0]), text.Public(karpenter.SpotRoleName)).Capital(),
		loss: karpenter.Loss{
			Impact: karpenter.NoNodes,
			Effect: "Spot launches fail",
			Shows:  "AuthFailure.ServiceLinkedRoleCreationNotPermitted",
		},
		evidence: live(text.F("iam:GetRole answered NoSuchEntity, and the principal may not create it")),
		fix:      text.F("Create it, once for the account."),
		snippet:  text.F("aws iam create-service-linked-role --aws-service-name spot.amazonaws.com"),
	}
	spotOnly := slices.ContainsFunc(pools, func(p *install.Pool) bool {
		return !p.Allows(karpenter.LabelCapacityType, karpenter.OnDemand)
	})
	if !spotOnly && karpenter.SpotFallsBack.Has(c.Version) {
		f.loss.Impact, f.loss.Effect = karpenter.Degraded, "Karpenter falls back on on-demand, at its price"
	}
	c.failIf(ctx, f.loss.Impact == karpenter.NoNodes, f)
	return nil
}
