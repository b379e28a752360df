package checks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/awserr"
	"github.com/karp-preflight/karp-preflight/internal/fact"
	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/permit"
	"github.com/karp-preflight/karp-preflight/internal/policy"
	"github.com/karp-preflight/karp-preflight/internal/resolve"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

var (
	volumeSmall = &code{"volume-too-small", "A volume is smaller than the snapshot that it is made from."}
	keyUnusable = &code{"key-unusable", "A KMS key does not exist, is not enabled, or is not symmetric."}
	keyDenied   = &code{"key-denied", "The key's policy and the principal's do not together allow its use."}
)

var storageCheck = &check{
	id:    "node.storage",
	title: "Volumes fit and their keys can be used",
	explanation: "Compares each volume with the images that a pool can use, and finds every KMS key in play: the mapping's, " +
		"the account's default and the image's. " +
		"A key's policy, its grants and the principal's policies are read together. The policy of another account's key cannot be read.",
	needs: []*check{principalCheck, imagesCheck},
	codes: []*code{volumeSmall, keyUnusable, keyDenied},
	run:   perClass(checkStorage),
}

// managedAlias starts the alias of a key that AWS manages. Describing one can create it.
const managedAlias = "alias/aws/"

// keyUse is a key, and why it is in play.
type keyUse struct {
	id     string
	by     text.Text
	origin install.Origin
}

func checkStorage(ctx context.Context, c *scope, class *install.Class) error {
	fact.Start(ctx, c.AWS.DefaultKey)
	images, err := c.usedImages(ctx, class)
	if err != nil {
		return err
	}
	c.checkSizes(ctx, class, images)
	uses, err := c.volumeKeys(ctx, class, images)
	if err != nil {
		return err
	}
	each(ctx, c, uses, func(keyUse) text.Text { return c.subject }, func(ctx context.Context, c *scope, use keyUse) error {
		return c.checkKey(ctx, use, c.Karpenter().KeyCalls)
	})
	c.pass(ctx, text.F("The volumes of %s fit its images.", c.subject),
		live(text.F("%s in play", text.Count(len(uses), "customer key"))))
	return nil
}

// usedImages returns the images that a class's pools can launch or, if they can launch none, its ordinary ones.
func (r *run) usedImages(ctx context.Context, class *install.Class) ([]karpenter.Image, error) {
	images, err := r.Images(ctx, class)
	used := map[string]bool{}
	for _, pool := range r.Pools {
		if pool.Class != class.Name {
			continue
		}
		offers, offersErr := r.Offers(ctx, pool)
		if !resolve.IsFault(offersErr) {
			err = cmp.Or(err, offersErr)
		}
		for _, offer := range offers {
			used[offer.Image.ID] = true
		}
	}
	return slices.DeleteFunc(images.Found, func(i karpenter.Image) bool {
		return !used[i.ID] && (len(used) > 0 || i.Variant == karpenter.NVIDIA || i.Variant == karpenter.Neuron)
	}), err
}

func (c *scope) checkSizes(ctx context.Context, class *install.Class, images []karpenter.Image) {
	for i, d := range class.EffectiveDevices() {
		need, source := 0, d.Snapshot
		for _, image := range images {
			for _, own := range image.Devices {
				if own.Name == d.Name && own.GiB > need && d.Snapshot == "" {
					need, source = own.GiB, image.ID
				}
			}
		}
		if d.Snapshot != "" {
			snapshot, err := c.AWS.Snapshot(ctx, d.Snapshot)
			need = snapshot.GiB
			c.note(ctx, err)
		}
		if origin := class.Object.Origin("spec", "blockDeviceMappings", strconv.Itoa(i), "ebs", "volumeSize"); d.GiB != 0 &&
			d.GiB < need {
			c.fail(ctx, finding{
				code:      volumeSmall,
				cause:     []string{class.Name, d.Name},
				resources: []string{source},
				origin:    origin,
				message:   text.F("%s gives %s %d GiB, and %s needs %d GiB.", c.subject, d.Name, d.GiB, source, need).Capital(),
				loss: karpenter.Loss{
					Impact: karpenter.NoNodes,
					Effect: "Every launch from that image fails",
					Shows:  "InvalidBlockDeviceMapping",
				},
				evidence: live(text.F("the size of its snapshot")),
				fix:      text.F("Give the volume at least this, in blockDeviceMappings."),
				snippet:  text.F("volumeSize: %dGi", need),
			})
		}
	}
}

// volumeKeys finds the keys of a class's volumes, other than AWS's own alias.
func (r *run) volumeKeys(ctx context.Context, class *install.Class, images []karpenter.Image) (uses []keyUse, err error) {
	add := func(id string, by text.Text, origin install.Origin) {
		if id != "" && !strings.Contains(id, managedAlias) &&
			!slices.ContainsFunc(uses, func(u keyUse) bool { return u.id == id }) {
			uses = append(uses, keyUse{id, by, origin})
		}
	}
	for i, d := range class.Devices {
		add(d.KMSKey, text.F("the volume %s", d.Name),
			class.Object.Origin("spec", "blockDeviceMappings", strconv.Itoa(i), "ebs", "kmsKeyID"))
	}
	var volumes []karpenter.Device
	for _, image := range images {
		volumes = append(volumes, class.Volumes(image)...)
		for _, own := range image.Devices {
			if own.Encrypted && own.Snapshot != "" {
				snapshot, snapshotErr := r.AWS.Snapshot(ctx, own.Snapshot)
				add(snapshot.KMSKey, text.F("the image %s", image.ID), install.Origin{})
				err = cmp.Or(err, snapshotErr)
			}
		}
	}
	volumes = slices.DeleteFunc(append(volumes, class.EffectiveDevices()...), func(d karpenter.Device) bool {
		return d.KMSKey != ""
	})
	encrypted := slices.ContainsFunc(volumes, func(d karpenter.Device) bool { return d.Encrypted })
	if !encrypted && len(volumes) > 0 && err == nil {
		encrypted, err = r.AWS.EncryptsByDefault(ctx)
	}
	if encrypted && err == nil {
		var key string
		key, err = r.AWS.DefaultKey(ctx)
		add(key, text.F("volumes that name none, as the account's default"), install.Origin{})
	}
	return uses, err
}

// checkKey judges the use of one key.
func (c *scope) checkKey(ctx context.Context, use keyUse, calls func(keyARN string) []karpenter.Call) error {
	if parsed, err := arn.Parse(use.id); err == nil && parsed.AccountID != c.Account {
		// Across accounts both sides must allow, and ours can be judged.
		j, err := c.judge(ctx)
		if err != nil {
			return err
		}
		c.recordFaults(ctx, keyDenied, j, j.Ask(ctx, calls(use.id)))
		return text.Errorf("The key %s belongs to another account, so its policy cannot be read. "+
			"Ask its owner whether Karpenter's role may use it, and waive this.", use.id)
	}
	key, err := c.AWS.Key(ctx, use.id)
	f := finding{
		code:      keyUnusable,
		cause:     []string{use.id},
		resources: []string{use.id},
		origin:    use.origin,
		loss:      calls(use.id)[0].Loss,
		evidence:  live(text.F("kms:DescribeKey")),
	}
	switch {
	case awserr.Is(err, awserr.NotFound):
		f.message = text.F("The key %s, for %s, does not exist in %s.", use.id, use.by, c.Region)
		f.fix = text.F("Name a key of this region.")
	case err != nil || key.Managed:
		return err
	case key.State != "Enabled":
		f.message = text.F("The key %s, for %s, is in the state %s.", key.ARN, use.by, text.Public(text.Printable(key.State)))
		f.fix = text.F("Enable it, or use another.")
		f.snippet = text.F("aws kms enable-key --key-id %s", text.Shell(key.ARN))
		if key.State == "PendingDeletion" {
			f.snippet = text.F("aws kms cancel-key-deletion --key-id %s\n%s", text.Shell(key.ARN), f.snippet)
		}
	case !key.Symmetric:
		f.message = text.F("The key %s, for %s, is not symmetric.", key.ARN, use.by)
		f.fix = text.F("Use a symmetric encryption key.")
	default:
		return c.checkKeyAccess(ctx, use, key, calls(key.ARN))
	}
	c.fail(ctx, f)
	return nil
}

func (c *scope) checkKeyAccess(ctx context.Context, use keyUse, key account.Key, calls []karpenter.Call) error {
	j, err := c.judge(ctx)
	if err != nil {
		return err
	}
	documents, err := c.AWS.KeyPolicy(ctx, key.ARN)
	if err != nil {
		return err
	}
	answers := j.Ask(ctx, calls)
	j.Weigh(answers, documents, true)
	if j.Identity.ARN != "" && slices.ContainsFunc(answers, func(a permit.Answer) bool { return len(a.Denials) > 0 }) {
		granted, err := c.AWS.Granted(ctx, key.ARN, j.Identity.ARN)
		if err != nil {
			return err
		}
		for i, a := range answers {
			if slices.Contains(granted, strings.TrimPrefix(a.Action, "kms:")) {
				answers[i].Denials = slices.DeleteFunc(a.Denials, func(d permit.Denial) bool {
					return !d.Explicit && (d.Layer == policy.Identity || d.Layer == policy.Resource)
				})
			}
		}
	}
	before := len(c.findings)
	c.recordFaults(ctx, keyDenied, j, answers)
	for i := range c.findings[before:] {
		if f := &c.findings[before+i]; f.code == keyDenied {
			f.cause = append(f.cause, key.ARN)
			f.origin = use.origin
			f.message = text.F("%s The key is for %s.", f.message, use.by)
		}
	}
	return nil
}
