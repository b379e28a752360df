package checks

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/kube"
	"github.com/karp-preflight/karp-preflight/internal/resolve"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

var (
	selectorEmpty    = &code{"selector-empty", "The selector matches nothing."}
	termEmpty        = &code{"term-empty", "One term of the selector matches nothing, though another does."}
	aliasUnpublished = &code{"alias-unpublished", "AWS publishes no image for the alias, for this Kubernetes version and region."}
	wrongVPC         = &code{"wrong-vpc", "A selected subnet or security group lies in another VPC."}
	groupMissing     = &code{"placement-group-missing", "The placement group does not exist."}
	gateOff          = &code{"reservations-off", "The class selects reservations, and the feature gate is off."}
)

var subnetsCheck = &check{
	id:          "nodeclass.subnets",
	title:       "The subnet selectors match",
	explanation: "Resolves subnetSelectorTerms with Karpenter's own filters. Terms are alternatives, and all tags of one term must match.",
	reports:     resolve.ErrNoSubnets,
	codes:       []*code{selectorEmpty, termEmpty},
	run: perClass(checkSelector(resolve.Subnets, karpenter.NoSubnets, func(w kube.Workers) []karpenter.Term {
		return w.Subnets
	})),
}

var groupsCheck = &check{
	id:          "nodeclass.security-groups",
	title:       "The security group selectors match",
	explanation: "Resolves securityGroupSelectorTerms with Karpenter's own filters. The field name is the group's name, not its Name tag.",
	reports:     resolve.ErrNoGroups,
	codes:       []*code{selectorEmpty, termEmpty},
	run: perClass(checkSelector(resolve.Groups, karpenter.NoSecurityGroups, func(w kube.Workers) []karpenter.Term {
		return w.Groups
	})),
}

var imagesCheck = &check{
	id:    "nodeclass.amis",
	title: "The image selectors match",
	explanation: "Resolves amiSelectorTerms, and aliases through SSM for the Kubernetes version, " +
		"to the images that Karpenter would put in the class's status.",
	needs:   []*check{endpointCheck},
	reports: resolve.ErrNoImages,
	codes:   []*code{selectorEmpty, termEmpty, aliasUnpublished},
	run:     perClass(checkImages),
}

var vpcCheck = &check{
	id:          "nodeclass.vpc",
	title:       "Subnets and groups share the cluster's VPC",
	explanation: "Karpenter adds no VPC filter and compares no VPCs, so a tag that another VPC also uses gives launches that fail.",
	needs:       []*check{subnetsCheck, groupsCheck},
	reports:     resolve.ErrManyVPCs,
	codes:       []*code{wrongVPC},
	run:         perClass(checkVPC),
}

var capacityCheck = &check{
	id:    "nodeclass.capacity",
	title: "Reservations and placement group resolve",
	explanation: "Resolves capacityReservationSelectorTerms and placementGroupSelector. " +
		"A class without its reservations is still Ready, so that is a warning.",
	codes: []*code{termEmpty, groupMissing, gateOff},
	run:   checkCapacity,
}

// selection is the outcome of one selector of a class, for wording.
type selection struct {
	kind    karpenter.Kind
	terms   []karpenter.Term
	found   []string
	empty   []int
	loss    karpenter.Loss
	miss    func(karpenter.Term) resolve.NearMiss
	workers func(kube.Workers) []karpenter.Term
}

func checkSelector[T karpenter.Selectable](
	s resolve.Selector[T], loss karpenter.Varies[karpenter.Loss], workers func(kube.Workers) []karpenter.Term,
) func(context.Context, *scope, *install.Class) error {
	return func(ctx context.Context, c *scope, class *install.Class) error {
		got, err := s.Select(ctx, c.Target, class)
		if err != nil && !errors.Is(err, c.check.reports) {
			return err
		}
		c.judgeSelection(ctx, class, selection{
			s.Kind, s.Terms(class), karpenter.IDs(got.Found), got.Empty, loss.At(c.Version),
			func(t karpenter.Term) resolve.NearMiss { return s.NearMiss(ctx, c.Target, t) }, workers,
		})
		return nil
	}
}

func (c *scope) judgeSelection(ctx context.Context, class *install.Class, s selection) {
	switch {
	case len(s.found) == 0:
		c.fail(ctx, c.emptyTerms(ctx, selectorEmpty, class, s))
	case len(s.empty) > 0 && class.Object.Exists():
		f := c.emptyTerms(ctx, termEmpty, class, s)
		f.loss = karpenter.Loss{Effect: "Karpenter uses what the other terms match, and says nothing"}
		c.warn(ctx, f)
	default:
		c.passing(ctx, finding{
			message:   text.F("%s selects %s.", c.subject, text.Count(len(s.found), s.kind.Noun)).Capital(),
			resources: s.found,
			evidence:  live(text.F("%s", s.found)),
		})
	}
}

func (c *scope) emptyTerms(ctx context.Context, kind *code, class *install.Class, s selection) finding {
	f := finding{
		code:   kind,
		loss:   s.loss,
		origin: class.Object.Origin("spec", string(s.kind.Field)),
		fix:    text.F("Correct the selector, or tag the %ss that it should match.", s.kind.Noun),
	}
	var asked, whys []text.Text
	var corrected []karpenter.Term
	mended := false
	for i, term := range s.terms {
		if !slices.Contains(s.empty, i) {
			corrected = append(corrected, term)
			continue
		}
		miss := s.miss(term)
		if len(miss.Instead) > 0 {
			miss.Why, mended = text.F("%s Corrected, it matches %s.", miss.Why, miss.Matches), true
		}
		if len(asked) == 0 {
			f.origin = class.Object.Origin("spec", string(s.kind.Field), strconv.Itoa(i))
		}
		if len(whys) < 3 {
			whys = append(whys, miss.Why)
		}
		asked = append(asked, term.Text())
		corrected = append(corrected, miss.Instead...)
		f.cause = append(f.cause, term.Key())
		f.resources = append(f.resources, miss.Matches...)
		if term.ID != "" {
			f.resources = append(f.resources, term.ID)
		}
	}
	f.message = text.Join(" ",
		append([]text.Text{text.F("No %s matches %s, which %s asks for.", s.kind.Noun, text.Join(", or ", asked...), c.subject)},
			whys...)...)
	if len(asked) == 0 {
		f.message = text.F("%s has no %s that can match.", c.subject, s.kind.Field).Capital()
	}
	f.evidence = live(text.F("Karpenter's own filters find nothing in %s", c.Region))
	if platform, _ := account.Optional(ctx, c.Platform); !mended && platform == resolve.OpenShift && len(s.found) == 0 &&
		class.Object.Exists() {
		if workers, _ := c.Workers(ctx); len(s.workers(workers)) > 0 {
			f.fix = text.F("Select what OpenShift's own workers use.")
			f.snippet = s.kind.YAML(s.workers(workers)...)
		}
	} else if !class.Object.Exists() {
		f.fix = text.F("Pass your EC2NodeClass with -f. If it has this selector: %s", f.fix)
	} else if mended || len(s.found) > 0 {
		f.fix, f.snippet = text.F("Write the selector like this."), s.kind.YAML(corrected...)
	}
	return f
}

func checkImages(ctx context.Context, c *scope, class *install.Class) error {
	got, err := c.Images(ctx, class)
	if err != nil && !errors.Is(err, resolve.ErrNoImages) {
		return err
	} else if alias, published := class.Alias(); published && err != nil {
		return c.unpublished(ctx, class, alias)
	}
	c.judgeSelection(ctx, class, selection{
		karpenter.ImageKind, class.AMIs, slices.Compact(karpenter.IDs(got.Found)), got.Empty, karpenter.NoAMIs.At(c.Version),
		func(t karpenter.Term) resolve.NearMiss { return c.ImageMiss(ctx, t) },
		func(w kube.Workers) []karpenter.Term { return w.Images },
	})
	return nil
}

func (c *scope) unpublished(ctx context.Context, class *install.Class, alias karpenter.Alias) error {
	k, err := c.KubernetesVersion(ctx)
	if err != nil {
		return err
	}
	term := karpenter.Term{Alias: alias.String()}
	f := finding{
		code:   aliasUnpublished,
		cause:  []string{alias.String(), k.String()},
		origin: class.Object.Origin("spec", "amiSelectorTerms", "0"),
		loss:   karpenter.NoAlias.At(c.Version),
		message: text.F("AWS publishes no image with %s, which %s uses, for Kubernetes %s in %s.",
			term.Text(), c.subject, k, c.Region),
		evidence: live(text.F("none of its SSM parameters leads to an image")),
		fix:      text.F("Choose another family, or wait until AWS publishes one for this version."),
	}
	latest, _ := account.Optional(ctx, func(ctx context.Context) ([]karpenter.Image, error) {
		return c.AliasImages(ctx, karpenter.Alias{Family: alias.Family, Version: karpenter.Latest})
	})
	switch {
	case alias.AMIFamily() == karpenter.Ubuntu && karpenter.V1.Has(c.Version):
		f.message = text.F("%s relies on the default images of Ubuntu, which Karpenter does not look up from 1.0.",
			c.subject).Capital()
		f.origin = class.Object.Origin("spec", "amiFamily")
		f.loss = karpenter.NoAMIs.At(c.Version)
		f.evidence = fromTables()
		f.fix = text.F("Name the Ubuntu images in amiSelectorTerms. In a v1 manifest their amiFamily is AL2.")
	case !alias.Supports(k):
		f.loss, f.evidence = karpenter.UnsupportedAlias.At(c.Version), fromTables()
		if alias.Family == "al2" {
			f.fix = text.F("AL2 ended with Kubernetes 1.32. Move to al2023, whose user data has another format.")
			f.snippet = karpenter.ImageKind.YAML(karpenter.Term{Alias: "al2023@latest"})
		}
	case len(latest) > 0 && latest[0].AliasVersion() != "":
		term.Alias = alias.Family + "@" + latest[0].AliasVersion()
		f.fix, f.snippet = text.F("Pin the version that is published now."), karpenter.ImageKind.YAML(term)
	}
	c.fail(ctx, f)
	return nil
}

func checkVPC(ctx context.Context, c *scope, class *install.Class) error {
	subnets, groups, err := c.Network(ctx, class)
	if err != nil && !errors.Is(err, resolve.ErrManyVPCs) {
		return err
	}
	vpc, clusters, err := c.VPC(ctx, subnets)
	whose := text.Public("the VPC of most of its subnets")
	if clusters {
		whose = "the cluster's VPC"
	}
	refuse := func(field text.Public, strays []string) {
		if len(strays) == 0 {
			return
		}
		c.fail(ctx, finding{
			code:      wrongVPC,
			cause:     strays,
			resources: strays,
			origin:    class.Object.Origin("spec", string(field)),
			message:   text.F("%s selects %s outside %s, %s.", c.subject, strays, whose, vpc).Capital(),
			loss: karpenter.Loss{
				Impact: karpenter.NoNodes,
				Effect: "Launches fail, or nodes start where they cannot join; Karpenter does not compare VPCs",
				Shows:  "belong to different networks",
			},
			evidence: live(text.F("EC2 gives their VPCs")),
			fix:      text.F("Narrow %s with another tag, or take the tag off what does not belong.", field),
		})
	}
	refuse(karpenter.SubnetKind.Field, karpenter.IDs(resolve.Outside(vpc, subnets)))
	refuse(karpenter.GroupKind.Field, karpenter.IDs(resolve.Outside(vpc, groups)))
	c.pass(ctx, text.F("All of %s lies in %s.", c.subject, vpc), live(text.F("it is %s", whose)))
	return err
}

func checkCapacity(ctx context.Context, c *scope) error {
	classes := slices.DeleteFunc(slices.Clone(c.Classes), func(class *install.Class) bool {
		return len(class.Reservations) == 0 && class.PlacementGroup == nil
	})
	each(ctx, c, classes, classText, func(ctx context.Context, c *scope, class *install.Class) error {
		c.note(ctx, checkReservations(ctx, c, class))
		group, err := c.PlacementGroup(ctx, class)
		if term := class.PlacementGroup; err == nil && term != nil && group.Name == "" &&
			karpenter.PlacementGroups.Has(c.Version) {
			c.fail(ctx, finding{
				code:      groupMissing,
				cause:     []string{term.Key()},
				resources: []string{term.ID + term.Name},
				origin:    class.Object.Origin("spec", "placementGroupSelector"),
				message:   text.F("No available placement group has the %s, which %s asks for.", term.Text(), c.subject),
				loss: karpenter.Loss{
					Impact: karpenter.NoNodes,
					Effect: "The node class never becomes ready, so no node launches",
					Shows:  "PlacementGroupNotFound",
				},
				evidence: live(text.F("ec2:DescribePlacementGroups in %s", c.Region)),
				fix:      text.F("Create the group, or correct the selector."),
			})
		} else if err == nil {
			c.pass(ctx, text.F("What %s selects exists.", c.subject), live(text.F("EC2 lists it")))
		}
		return err
	})
	if len(c.Classes) == 0 {
		c.note(ctx, c.ClassesUnread)
	}
	return skip(text.F("No node class selects reservations or a placement group."))
}

func checkReservations(ctx context.Context, c *scope, class *install.Class) error {
	field := string(karpenter.ReservationKind.Field)
	loss := karpenter.Loss{
		Impact: karpenter.Degraded,
		Effect: "Nodes launch without the reservation, and the node class shows Ready",
	}
	if len(class.Reservations) > 0 && karpenter.Reservations.Has(c.Version) && !c.Settings().ReservedCapacity {
		c.warn(ctx, finding{
			code:     gateOff,
			origin:   class.Object.Origin("spec", field),
			loss:     loss,
			evidence: stated(install.Origin{}, text.F("the gate is off by default before 1.6")),
			message:  text.F("%s selects capacity reservations, but the ReservedCapacity gate is off.", c.subject).Capital(),
			fix:      text.F("Turn it on."),
			snippet:  setValue("settings.featureGates.reservedCapacity", "true"),
		})
	}
	got, err := c.Reservations(ctx, class)
	for _, i := range got.Empty {
		if term := class.Reservations[i]; err == nil {
			c.warn(ctx, finding{
				code:      termEmpty,
				cause:     []string{term.Key()},
				resources: strings.Fields(term.ID),
				origin:    class.Object.Origin("spec", field, strconv.Itoa(i)),
				loss:      loss,
				message:   text.F("No active capacity reservation matches %s, which %s asks for.", term.Text(), c.subject),
				evidence:  live(text.F("ec2:DescribeCapacityReservations in %s", c.Region)),
				fix:       text.F("Correct the term, or remove it if the reservation has ended."),
			})
		}
	}
	return err
}
