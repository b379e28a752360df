package checks

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/fact"
	"github.com/karp-preflight/karp-preflight/internal/install"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/resolve"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

var (
	noAddresses      = &code{"subnets-full", "The subnets of a zone, or all of them, have no free address."}
	noWayOut         = &code{"no-way-out", "A subnet's route leads nowhere, and VPC endpoints do not make up for it."}
	endpointsMissing = &code{"controller-endpoints-missing", "A subnet without a way out lacks endpoints that the controller needs if it runs there."}
	apiBlocked       = &code{"api-server-unreachable", "Security groups or the cluster's endpoint access keep nodes from the API server."}
	manyClusterTags  = &code{"groups-share-cluster-tag", "More than one selected security group has the cluster's tag."}
	unlikeWorkers    = &code{"groups-unlike-workers", "The class lacks a security group of OpenShift's own workers."}
)

var networkCheck = &check{
	id: "node.network", title: "Nodes can reach the API server and AWS",
	explanation: "Follows each subnet's route table to a NAT or internet gateway, or else looks for the VPC endpoints that this install needs, " +
		"and reads the security groups for port 443. A path that leaves the account's sight, such as a transit gateway or a proxy, is no fault. Network ACLs are not read.",
	needs: []*check{vpcCheck, endpointCheck}, codes: []*code{noAddresses, noWayOut, endpointsMissing, apiBlocked, manyClusterTags, unlikeWorkers}, run: perClass(checkNetwork),
}

// site is where a class's nodes are placed.
type site struct {
	class   *install.Class
	subnets []karpenter.Subnet
	groups  []account.Group
	cluster account.Cluster
	onEKS   bool
}

func checkNetwork(ctx context.Context, c *scope, class *install.Class) (err error) {
	s := site{class: class}
	if s.subnets, s.groups, err = c.Network(ctx, class); err != nil {
		return err
	} else if s.cluster, s.onEKS, err = c.OnEKS(ctx); err != nil {
		return err
	}
	c.apart(ctx, s.checkAddresses, s.checkRoutes, s.checkAPIGroups, s.checkGroupSet)
	c.pass(ctx, text.F("No route or security group that can be seen stops the nodes of %s.", c.subject), live(text.F("read for %s", karpenter.IDs(s.subnets))))
	return nil
}

func (s site) origin(kind karpenter.Kind) install.Origin {
	return s.class.Object.Origin("spec", string(kind.Field))
}

func (s site) checkAddresses(ctx context.Context, c *scope) error {
	free := map[string]bool{}
	for _, subnet := range s.subnets {
		free[subnet.Zone] = free[subnet.Zone] || subnet.FreeIPs > 0 || subnet.IPv6Only
	}
	full := karpenter.IDs(slices.DeleteFunc(slices.Clone(s.subnets), func(subnet karpenter.Subnet) bool { return free[subnet.Zone] }))
	if len(full) > 0 {
		c.failIf(ctx, len(full) == len(s.subnets), finding{
			code: noAddresses, cause: distinct(full), resources: full, origin: s.origin(karpenter.SubnetKind),
			message:  text.F("No address is free in %s, and %s has no other subnet in the same zone.", full, c.subject),
			loss:     karpenter.Loss{Impact: karpenter.NoNodes, Effect: "Launches there fail", Shows: "InsufficientFreeAddressesInSubnet"},
			evidence: live(text.F("ec2:DescribeSubnets")), fix: text.F("Free some addresses, or select more subnets."),
		})
	}
	return nil
}

const apiPort = 443

// covers reports whether one of the rules opens the API port to or from one of the groups, or all of a range.
func covers(rules []account.Permission, groups []string, cidr string) bool {
	inner, err := netip.ParsePrefix(cidr)
	return slices.ContainsFunc(rules, func(p account.Permission) bool {
		named := slices.ContainsFunc(p.Groups, func(id string) bool { return slices.Contains(groups, id) })
		return p.Opens(apiPort) && (named || p.Opaque || slices.ContainsFunc(p.CIDRs, func(c string) bool {
			outer, outerErr := netip.ParsePrefix(c)
			return err != nil || outerErr == nil && outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
		}))
	})
}

func (s site) checkAPIGroups(ctx context.Context, c *scope) error {
	own := karpenter.IDs(s.groups)
	f := finding{code: apiBlocked, resources: own, origin: s.origin(karpenter.GroupKind), loss: karpenter.NeverJoins, evidence: live(text.F("the groups' rules"))}
	if s.onEKS && !slices.ContainsFunc(s.groups, func(g account.Group) bool { return covers(g.Egress, s.cluster.Groups, "") }) {
		f.cause, f.message = append([]string{"egress"}, own...), text.F("No security group of %s lets traffic out on port 443.", c.subject)
		f.fix = text.F("Allow outbound TCP 443 in one of %s.", own)
		c.fail(ctx, f)
	}
	// Through the public endpoint, the control plane's groups do not apply.
	if !s.cluster.PrivateAPI || len(s.cluster.Groups) == 0 {
		return nil
	}
	theirs, err := c.AWS.Groups(ctx, karpenter.GroupKind.QueryIDs(c.Version, s.cluster.Groups))
	shut := slices.ContainsFunc(s.subnets, func(subnet karpenter.Subnet) bool {
		return !slices.ContainsFunc(theirs, func(g account.Group) bool { return covers(g.Ingress, own, subnet.CIDR) })
	})
	if err == nil && len(theirs) > 0 && shut {
		f.cause, f.message = append([]string{"ingress"}, own...), text.F("The control plane's security groups do not admit the nodes of %s on port 443.", c.subject)
		f.fix = text.F("Also select the cluster's own group, %s, or let the nodes in.", s.cluster.Groups[0])
		f.snippet = text.F("aws ec2 authorize-security-group-ingress --group-id %s \\\n  --protocol tcp --port 443 --source-group %s", text.Shell(s.cluster.Groups[0]), text.Shell(own[0]))
		c.fail(ctx, f)
	}
	return err
}

func (s site) checkGroupSet(ctx context.Context, c *scope) error {
	tagged := karpenter.IDs(slices.DeleteFunc(slices.Clone(s.groups), func(g account.Group) bool { return g.Tags[c.Karpenter().ClusterTag()] == "" }))
	platform, err := c.Platform(ctx)
	// OpenShift's installer tags both of its workers' groups itself.
	if len(tagged) > 1 && platform != resolve.OpenShift {
		c.warn(ctx, finding{
			code: manyClusterTags, cause: tagged, resources: tagged, origin: s.origin(karpenter.GroupKind), evidence: live(text.F("the groups' tags")),
			message: text.F("%s all have the tag %s.", tagged, c.Karpenter().ClusterTag()), fix: text.F("Keep the tag on one of them, or select only one."),
			loss: karpenter.Loss{Impact: karpenter.Degraded, Effect: "Load balancer controllers cannot tell which group of a node to open, and give up"},
		})
	}
	if platform != resolve.OpenShift {
		return err
	}
	workers, read := c.Workers(ctx)
	lacking := slices.DeleteFunc(slices.Clone(workers.Groups), func(term karpenter.Term) bool {
		matches := karpenter.GroupKind.Matcher(karpenter.GroupKind.Query(c.Version, term))
		return slices.ContainsFunc(s.groups, func(g account.Group) bool { return matches(g.Resource) })
	})
	if read && len(lacking) > 0 {
		c.warn(ctx, finding{
			code: unlikeWorkers, cause: []string{lacking[0].Key()}, origin: s.origin(karpenter.GroupKind), loss: karpenter.NeverJoins, evidence: inCluster(text.F("the worker MachineSets")),
			message: text.F("OpenShift's workers have a group with %s, and %s does not. The machine config server admits only certain groups.", lacking[0].Text(), c.subject),
			fix:     text.F("Select the workers' groups."), snippet: karpenter.GroupKind.YAML(workers.Groups...),
		})
	}
	return nil
}

// vpc is what decides a subnet's way out.
type vpc struct {
	tables []account.RouteTable
	nats   []account.NAT
}

func (v vpc) table(subnet string) account.RouteTable {
	var main account.RouteTable
	for _, t := range v.tables {
		if slices.Contains(t.Subnets, subnet) {
			return t
		} else if t.Main {
			main = t
		}
	}
	return main
}

// dead says why a subnet has no way out, and how to give it one. It says nothing if it has one, or if the way leaves our sight.
func (v vpc) dead(subnet karpenter.Subnet, public bool) (why, fix text.Text) {
	table, everywhere := v.table(subnet.ID), map[bool]string{true: "::/0", false: "0.0.0.0/0"}[subnet.IPv6Only]
	i := slices.IndexFunc(table.Routes, func(r account.Route) bool { return r.Destination == everywhere })
	if i < 0 {
		beyond := slices.ContainsFunc(table.Routes, func(r account.Route) bool {
			return !r.Blackhole && r.Target != "local" && !strings.HasPrefix(r.Target, "vpce-") && !strings.HasPrefix(r.Target, "eigw-")
		})
		if beyond || table.ID == "" {
			return why, fix
		}
		return text.F("its route table %s has no default route", table.ID), text.F("Add a default route to a NAT gateway.")
	}
	route := table.Routes[i]
	if route.Blackhole {
		return text.F("the default route of %s leads to %s, which is gone", table.ID, route.Target), text.F("Point the route at a working NAT gateway.")
	} else if strings.HasPrefix(route.Target, "igw-") && !public && !subnet.IPv6Only {
		return text.F("it routes to an internet gateway, and gives nodes no public address"), text.F("Select private subnets, or set associatePublicIPAddress: true.")
	}
	for _, nat := range v.nats {
		if nat.ID == route.Target && nat.State != "available" && nat.State != "pending" {
			return text.F("its NAT gateway %s is %s", nat.ID, text.Public(nat.State)), text.F("Point the route at a working NAT gateway.")
		} else if nat.ID == route.Target && nat.Subnet != "" && v.stranded(nat) {
			return text.F("its NAT gateway %s is in %s, which has no way out itself", nat.ID, nat.Subnet), text.F("Put the NAT gateway in a subnet that routes to an internet gateway.")
		}
	}
	return why, fix
}

func (v vpc) stranded(nat account.NAT) bool {
	table := v.table(nat.Subnet)
	return table.ID != "" && !slices.ContainsFunc(table.Routes, func(r account.Route) bool {
		return r.Destination == "0.0.0.0/0" && !r.Blackhole && r.Target != nat.ID && (!nat.Private || !strings.HasPrefix(r.Target, "igw-"))
	})
}

func (s site) checkRoutes(ctx context.Context, c *scope) error {
	var v vpc
	id := s.subnets[0].VPC
	if err := fact.All(func() (err error) {
		v.tables, err = c.AWS.RouteTables(ctx, id)
		return err
	}, func() (err error) {
		v.nats, err = c.AWS.NATs(ctx, id)
		return err
	}); err != nil || strings.Contains(strings.ToLower(s.class.UserData), "proxy=") || strings.Contains(s.class.UserData, "https-proxy") {
		return err
	}
	var causes []string
	stuck, advice := map[string][]karpenter.Subnet{}, map[string][2]text.Text{}
	for _, subnet := range s.subnets {
		// The endpoints of a shared VPC are its owner's, and cannot be seen.
		why, fix := v.dead(subnet, s.class.GetsPublicIP(subnet))
		if shared := subnet.Owner != "" && subnet.Owner != c.Account; !why.Empty() && (!shared || !strings.Contains(why.String(), "no default route")) {
			causes, stuck[why.String()], advice[why.String()] = append(causes, why.String()), append(stuck[why.String()], subnet), [2]text.Text{why, fix}
		}
	}
	for _, cause := range distinct(causes) {
		if err := s.checkEndpoints(ctx, c, stuck[cause], v.table(stuck[cause][0].ID), advice[cause][0], advice[cause][1]); err != nil {
			return err
		}
	}
	return nil
}
