package checks

import (
	"context"
	"slices"

	"github.com/karp-preflight/karp-preflight/internal/account"
	"github.com/karp-preflight/karp-preflight/internal/karpenter"
	"github.com/karp-preflight/karp-preflight/internal/text"
)

// checkEndpoints judges subnets that have no way out by the VPC endpoints that they can use.
func (s site) checkEndpoints(ctx context.Context, c *scope, subnets []karpenter.Subnet, table account.RouteTable, why, fix text.Text) error {
	endpoints, err := c.AWS.Endpoints(ctx, subnets[0].VPC)
	if err != nil {
		return err
	}
	lacking := func(services ...text.Public) []text.Public {
		return slices.DeleteFunc(services, func(service text.Public) bool {
			return slices.ContainsFunc(endpoints, func(e account.Endpoint) bool {
				// Without private DNS, the user's own zone may still point at an interface endpoint.
				return e.Service == string(service) && (!e.Gateway || slices.Contains(e.RouteTables, table.ID))
			})
		})
	}
	nodes := lacking("ec2")
	if s.onEKS {
		nodes = lacking("ec2", "ecr.api", "ecr.dkr", "s3")
	}
	controller, ids := lacking(s.controllerServices(ctx, c)...), karpenter.IDs(subnets)
	f := finding{
		code: noWayOut, cause: distinct(ids), resources: ids, origin: s.origin(karpenter.SubnetKind), loss: karpenter.NeverJoins,
		message: text.F("Nodes in %s have no way out: %s.", ids, why), evidence: live(text.F("the route table %s, and %s", table.ID, text.Count(len(endpoints), "VPC endpoint"))),
	}
	switch {
	case len(nodes) > 0:
		f.fix = text.F("%s Or else add VPC endpoints for %s.", fix, append(nodes, controller...))
		c.failIf(ctx, s.onEKS || len(endpoints) == 0, f)
	case s.onEKS && !s.cluster.PrivateAPI:
		f.code, f.message = apiBlocked, text.F("%s The cluster's API server has only a public endpoint.", f.message)
		f.fix, f.snippet = text.F("Turn on its private endpoint."), text.F("aws eks update-cluster-config --name %s \\\n  --resources-vpc-config endpointPrivateAccess=true", text.Shell(c.Cluster.Text))
		c.fail(ctx, f)
	case len(controller) > 0:
		f.code, f.message = endpointsMissing, text.F("%s Nodes have their endpoints, but a controller there would lack %s.", f.message, controller)
		f.fix, f.loss = text.F("Add VPC endpoints for these, unless the controller runs in other subnets."), karpenter.NoCredentials.At(c.Version)
		c.warn(ctx, f)
	}
	return nil
}

// controllerServices lists the services, other than EC2, that the controller calls for this class.
func (s site) controllerServices(ctx context.Context, c *scope) []text.Public {
	services := []text.Public{"sts"}
	if actor, _ := account.Optional(ctx, c.Actor); actor.PodIdentity {
		services[0] = "eks-auth"
	} else if actor.User {
		services = nil
	}
	k, class := c.Karpenter(), &s.class.NodeClass
	for service, needed := range map[text.Public]bool{
		"ssm": len(k.ParameterReads(class, s.cluster.Version)) > 0, "eks": len(k.ClusterReads([]*karpenter.NodeClass{class})) > 0,
		"sqs": c.Queue.Text != "", "iam": class.Role != "",
	} {
		if needed {
			services = append(services, service)
		}
	}
	slices.Sort(services)
	return services
}
