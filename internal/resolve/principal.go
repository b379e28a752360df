package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/awserr"
	"github.com/karp-preflight/karp-preflight/internal/fact"
	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/policy"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

// PodIdentityService is the principal that assumes roles for EKS Pod Identity.
const PodIdentityService = "pods.eks.amazonaws.com"

// RoleIsCaller is the role's name when the tool runs with Karpenter's own credentials.
const RoleIsCaller = "caller"

var iamName = regexp.MustCompile(`^[\w+=,.@-]{1,64}$`)

// ParseIdentity reads the name of a role, or the ARN of a role, a user or a session.
func (t *Target) ParseIdentity(given string) (id account.Identity, accountID string, err error) {
	if given == RoleIsCaller && t.AWS != nil {
		given = t.AWS.Env.Caller().String()
	}
	parsed, err := arn.Parse(given)
	if !strings.HasPrefix(given, "arn:") {
		parsed = arn.ARN{
			Partition: t.Partition,
			AccountID: t.Account,
			Resource:  "role/" + strings.TrimPrefix(strings.TrimPrefix(given, "role/"), "/"),
		}
		err = nil
	}
	kind, rest, _ := strings.Cut(parsed.Resource, "/")
	if kind == "assumed-role" {
		kind, rest = "role", strings.Split(rest, "/")[0]
	}
	if err != nil || kind != "role" && kind != "user" || !iamName.MatchString(path.Base(rest)) {
		return id, "",
			fmt.Errorf("%q is not a role's name or the ARN of a role or user, such as arn:aws:iam::111122223333:role/KarpenterController",
				given)
	}
	id = account.Identity{
		ARN:  fmt.Sprintf("arn:%s:iam::%s:%s/%s", parsed.Partition, parsed.AccountID, kind, rest),
		Name: path.Base(rest),
		User: kind == "user",
	}
	return id, parsed.AccountID, nil
}

// SettleRole finds the principal if none was given, and refuses one that cannot be checked from here.
func (t *Target) SettleRole(ctx context.Context) error {
	if t.Role.Text == "" && len(t.PolicyFiles) == 0 {
		role, err := t.associatedRole(ctx)
		if role == "" {
			return errors.Join(errors.New("nothing names Karpenter's role: no service account annotation, "+
				"and no single Pod Identity association; "+
				"pass --role ARN, --role caller if these credentials are Karpenter's own, or --policy-file for a role not yet created"), err)
		}
		t.Role = install.Value{Text: role}
	}
	if t.Role.Text == "" {
		return nil
	}
	_, accountID, err := t.ParseIdentity(t.Role.Text)
	if err == nil && accountID != t.Account {
		err = fmt.Errorf("the principal is in account %s, and the credentials are for %s; pass --profile or --assume-role to read from %[1]s",
			accountID, t.Account)
	}
	return err
}

func (t *Target) associatedRole(ctx context.Context) (string, error) {
	all, err := t.AWS.Associations(ctx, t.Cluster.Text)
	all = slices.DeleteFunc(slices.Clone(all), func(a account.Association) bool {
		return !t.fits(Pod{a.Namespace, a.ServiceAccount}) ||
			!t.ServiceAccount.Given && !strings.Contains(a.ServiceAccount, "karpenter")
	})
	if len(all) != 1 {
		if awserr.Is(err, awserr.NotFound) {
			err = nil
		}
		return "", err
	}
	association, err := t.AWS.Describe(ctx, t.Cluster.Text, all[0])
	return association.Role, err
}

// IsCaller reports whether the tool runs with an identity's own credentials.
func (t *Target) IsCaller(id account.Identity) bool {
	caller, _, err := t.ParseIdentity(RoleIsCaller)
	return err == nil && caller.User == id.User && strings.EqualFold(caller.Name, id.Name)
}

// Principal returns the identity that the pod gets. If that cannot be read, it
// comes with the error, and holds what the user gave.
func (t *Target) Principal(ctx context.Context) (account.Identity, error) {
	if len(t.PolicyFiles) > 0 || t.AWS == nil || t.Role.Text == "" {
		return account.Identity{}, &Inapplicable{text.F("Policy files stand in for the role.")}
	}
	return t.readIdentity(ctx, t.Role.Text)
}

func (t *Target) readIdentity(ctx context.Context, given string) (account.Identity, error) {
	id, accountID, err := t.ParseIdentity(given)
	if err != nil {
		return id, text.Errorf("%s is not the ARN of a role", given)
	} else if accountID != t.Account {
		return id, text.Errorf("Karpenter acts as %s, in another account. Run again there, with that role as --role.", given)
	}
	read := t.AWS.Role
	if id.User {
		read = t.AWS.User
	}
	found, err := read(ctx, id.Name)
	if awserr.Is(err, awserr.NotFound) {
		return id, ErrNoPrincipal
	} else if err != nil {
		return id, err
	}
	return found, nil
}

// Pod is the controller's namespace and service account.
type Pod struct{ Namespace, ServiceAccount string }

// Subject returns the subject of the pod's token.
func (p Pod) Subject() string { return "system:serviceaccount:" + p.Namespace + ":" + p.ServiceAccount }

// Text words the pod's service account.
func (p Pod) Text() text.Text { return text.F("%s/%s", p.Namespace, p.ServiceAccount) }

// fits reports whether a pod, whose names may be patterns, agrees with what was given.
func (t *Target) fits(p Pod) bool {
	return (!t.Namespace.Given || policy.Like(p.Namespace, t.Namespace.Text)) &&
		(!t.ServiceAccount.Given || policy.Like(p.ServiceAccount, t.ServiceAccount.Text))
}

// Pod returns where the controller runs. What was not given is taken from the role's association or trust policy.
func (t *Target) Pod(ctx context.Context) (Pod, error) {
	pod := Pod{cmp.Or(t.Namespace.Text, "kube-system"), cmp.Or(t.ServiceAccount.Text, "karpenter")}
	if t.Namespace.Given && t.ServiceAccount.Given {
		return pod, nil
	} else if !t.Namespace.Given && karpenter.DefaultsToOwnSpace.Has(t.Version) {
		pod.Namespace = "karpenter"
	}
	return fact.Get(ctx, t.Cache, "pod", func(ctx context.Context) (Pod, error) {
		because := text.F("the getting-started guide has it so")
		candidates, source, err := t.trustedPods(ctx)
		candidates = slices.DeleteFunc(candidates, func(p Pod) bool { return !t.fits(p) })
		usual := slices.ContainsFunc(candidates, func(p Pod) bool {
			return policy.Like(p.Namespace, pod.Namespace) && policy.Like(p.ServiceAccount, pod.ServiceAccount)
		})
		if len(candidates) > 0 {
			because = source
		}
		if len(candidates) > 0 && !usual {
			pod = Pod{
				instanceOf(candidates[0].Namespace, pod.Namespace), instanceOf(candidates[0].ServiceAccount, pod.ServiceAccount),
			}
		}
		fact.Assume(ctx, fact.Assumption{Input: karpenter.InputServiceAccount, Value: pod.Text(), Because: because})
		return pod, err
	})
}

// instanceOf returns a name that a pattern matches: the usual one, if it does.
func instanceOf(pattern, usual string) string {
	if policy.Like(pattern, usual) {
		return usual
	}
	return strings.NewReplacer("*", "", "?", "x").Replace(pattern)
}

func (t *Target) trustedPods(ctx context.Context) (pods []Pod, because text.Text, err error) {
	id, err := t.Principal(ctx)
	if _, inapplicable := errors.AsType[*Inapplicable](err); inapplicable || errors.Is(err, ErrNoPrincipal) ||
		awserr.Is(err, awserr.Denied) {
		return nil, because, nil
	} else if err != nil {
		return nil, because, err
	}
	associations, err := t.RoleAssociations(ctx)
	for _, a := range associations {
		pods = append(pods, Pod{a.Namespace, a.ServiceAccount})
	}
	if len(pods) > 0 || err != nil {
		return pods, text.F("the role's Pod Identity association names it"), err
	}
	for _, s := range id.Trust.Statement {
		for _, test := range s.Tests() {
			for _, value := range test.Values {
				if rest, ok := strings.CutPrefix(value, "system:serviceaccount:"); ok && s.Effect == policy.Allow &&
					strings.HasSuffix(test.Key, ":sub") {
					namespace, name, _ := strings.Cut(rest, ":")
					pods = append(pods, Pod{namespace, cmp.Or(name, "*")})
				}
			}
		}
	}
	return pods, text.F("the role's trust policy names it"), nil
}

// maxAssociations is how many associations are described in search of a role's.
const maxAssociations = 20

// RoleAssociations returns the Pod Identity associations that give the principal to a service account.
func (t *Target) RoleAssociations(ctx context.Context) ([]account.Association, error) {
	id, err := t.Principal(ctx)
	if err != nil || !strings.Contains(id.Trust.String(), PodIdentityService) {
		return nil, err
	}
	if _, on, err := t.OnEKS(ctx); !on {
		return nil, err
	}
	all, err := t.AWS.Associations(ctx, t.Cluster.Text)
	if err != nil {
		return nil, err
	}
	unlikely := func(a account.Association) string {
		named := a.ServiceAccount == t.ServiceAccount.Text || strings.Contains(a.Namespace+a.ServiceAccount, "karpenter")
		return fmt.Sprint(!named, a.Namespace, a.ServiceAccount)
	}
	all = slices.SortedFunc(slices.Values(all), func(a, b account.Association) int {
		return cmp.Compare(unlikely(a), unlikely(b))
	})
	all, err = fact.Map(all[:min(len(all), maxAssociations)], func(a account.Association) (account.Association, error) {
		return t.AWS.Describe(ctx, t.Cluster.Text, a)
	})
	return slices.DeleteFunc(all, func(a account.Association) bool { return !strings.EqualFold(path.Base(a.Role), id.Name) }), err
}

// Association returns the Pod Identity association of a pod, or nil if it has none.
func (t *Target) Association(ctx context.Context, pod Pod) (*account.Association, error) {
	all, err := t.AWS.Associations(ctx, t.Cluster.Text)
	for _, a := range all {
		if (Pod{a.Namespace, a.ServiceAccount}) == pod {
			described, err := t.AWS.Describe(ctx, t.Cluster.Text, a)
			return &described, err
		}
	}
	return nil, err
}

// Actor is the identity that makes Karpenter's calls, with what its session adds.
type Actor struct {
	account.Identity
	// Session is the session policy, if there is one.
	Session []policy.Document
	// SessionTags are added to the identity's own.
	SessionTags map[string]string
	PodIdentity bool
}

// Actor follows the principal through Pod Identity's target role and ASSUME_ROLE_ARN.
func (t *Target) Actor(ctx context.Context) (Actor, error) {
	return fact.Get(ctx, t.Cache, "actor", func(ctx context.Context) (Actor, error) {
		id, err := t.Principal(ctx)
		if _, standIn := errors.AsType[*Inapplicable](err); standIn || awserr.Is(err, awserr.Denied) {
			return Actor{Identity: id}, nil
		} else if err != nil {
			return Actor{}, err
		}
		actor, next := Actor{Identity: id}, ""
		associations, err := t.RoleAssociations(ctx)
		if err != nil && !errors.Is(err, ErrNoCluster) && !awserr.Is(err, awserr.Denied) {
			return actor, err
		}
		if i := slices.IndexFunc(associations, func(a account.Association) bool {
			return t.fits(Pod{a.Namespace, a.ServiceAccount})
		}); i >= 0 && !t.UsesIRSA() {
			next, err = associations[i].TargetRole, t.addSession(&actor, associations[i])
			if err != nil {
				return actor, err
			}
		}
		if karpenter.SettingOf(karpenter.EnvAssumeRole).Span.Has(t.Version) {
			next = cmp.Or(t.Env(karpenter.EnvAssumeRole).Text, next)
		}
		if next == "" {
			return actor, nil
		}
		actor.Identity, err = t.readIdentity(ctx, next)
		if errors.Is(err, ErrNoPrincipal) {
			return actor, ErrNoPrincipal
		}
		return actor, err
	})
}

// UsesIRSA reports whether the service account is known to name a role. That wins over Pod Identity.
func (t *Target) UsesIRSA() bool { return t.Controller() != nil && t.Controller().Role.Text != "" }

func (t *Target) addSession(actor *Actor, a account.Association) error {
	actor.PodIdentity = true
	if !a.Untagged {
		actor.SessionTags = map[string]string{
			"eks-cluster-name": t.Cluster.Text, "eks-cluster-arn": t.Karpenter().ClusterARN(),
			"kubernetes-namespace": a.Namespace, "kubernetes-service-account": a.ServiceAccount,
		}
	}
	if a.Policy == "" {
		return nil
	}
	session, err := policy.Parse(a.ID, a.Policy)
	if err != nil {
		return text.Errorf("the session policy of the association %s cannot be parsed", a.ID)
	}
	actor.Session = []policy.Document{session}
	return nil
}

// Documents returns the actor's identity policies. It returns none, and no error, if the caller may not read them.
func (t *Target) Documents(ctx context.Context) ([]policy.Document, error) {
	if len(t.PolicyFiles) > 0 || t.AWS == nil || t.Role.Text == "" {
		return t.PolicyFiles, nil
	}
	actor, err := t.Actor(ctx)
	if errors.Is(err, ErrNoPrincipal) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	policies, err := t.AWS.Policies(ctx, actor.Identity)
	if awserr.Is(err, awserr.Denied) {
		return nil, nil
	}
	return policies.Identity, err
}

// granted returns the resources without wildcards on which the actor's policies allow an action.
func (t *Target) granted(ctx context.Context, action, prefix string) ([]string, error) {
	documents, err := t.Documents(ctx)
	var resources []string
	for _, d := range documents {
		for _, s := range d.Statement {
			for _, resource := range s.Resource {
				head := resource[:strings.LastIndex(resource, ":")+1]
				name := resource[strings.LastIndex(resource, ":")+1:]
				if s.Effect == policy.Allow && s.NamesAction(action) && policy.Like(head, prefix) && name != "" &&
					!strings.ContainsAny(name, "*?$") {
					resources = append(resources, name)
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(resources))), err
}
