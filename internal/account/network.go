package account

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/karp-preflight/karp-preflight/internal/fact"
)

// RouteTable is a route table of a VPC.
type RouteTable struct {
	ID      string
	Main    bool
	Subnets []string
	Routes  []Route
}

// Route sends a range of addresses to a target, named by its ID.
type Route struct {
	Destination, Target string
	Blackhole           bool
}

// RouteTables describes a VPC's route tables.
func (a *Account) RouteTables(ctx context.Context, vpc string) ([]RouteTable, error) {
	return fact.Get(ctx, a.cache, vpc, func(ctx context.Context) ([]RouteTable, error) {
		input := &ec2.DescribeRouteTablesInput{Filters: filters(filter("vpc-id", vpc)), MaxResults: aws.Int32(100)}
		return collect(ctx, ec2.NewDescribeRouteTablesPaginator(a.ec2, input),
			func(p *ec2.DescribeRouteTablesOutput) []types.RouteTable { return p.RouteTables }, routeTable)
	})
}

func routeTable(t types.RouteTable) RouteTable {
	table := RouteTable{ID: str(t.RouteTableId)}
	for _, association := range t.Associations {
		if state := string(orZero(association.AssociationState).State); !strings.HasPrefix(state, "disassociat") {
			table.Main = table.Main || aws.ToBool(association.Main)
			table.Subnets = append(table.Subnets, str(association.SubnetId))
		}
	}
	for _, r := range t.Routes {
		table.Routes = append(table.Routes, Route{
			Destination: cmp.Or(str(r.DestinationCidrBlock), str(r.DestinationIpv6CidrBlock), str(r.DestinationPrefixListId)),
			Blackhole:   r.State == types.RouteStateBlackhole,
			Target: cmp.Or(str(r.NatGatewayId), str(r.GatewayId), str(r.TransitGatewayId), str(r.VpcPeeringConnectionId),
				str(r.NetworkInterfaceId),
				str(r.InstanceId), str(r.EgressOnlyInternetGatewayId), str(r.CarrierGatewayId), str(r.LocalGatewayId),
				str(r.CoreNetworkArn)),
		})
	}
	return table
}

// NAT is a NAT gateway. A regional one has no subnet.
type NAT struct {
	ID, Subnet, State string
	Private           bool
	PublicIPs         []string
}

// NATs describes a VPC's NAT gateways. In a shared VPC only the owner sees them.
func (a *Account) NATs(ctx context.Context, vpc string) ([]NAT, error) {
	return fact.Get(ctx, a.cache, vpc, func(ctx context.Context) ([]NAT, error) {
		return collect(ctx,
			ec2.NewDescribeNatGatewaysPaginator(a.ec2, &ec2.DescribeNatGatewaysInput{
				Filter:     filters(filter("vpc-id", vpc)),
				MaxResults: fullPage,
			}),
			func(p *ec2.DescribeNatGatewaysOutput) []types.NatGateway { return p.NatGateways }, nat)
	})
}

func nat(n types.NatGateway) NAT {
	gateway := NAT{
		ID:      str(n.NatGatewayId),
		Subnet:  str(n.SubnetId),
		State:   string(n.State),
		Private: n.ConnectivityType == types.ConnectivityTypePrivate,
	}
	for _, address := range n.NatGatewayAddresses {
		if address.PublicIp != nil {
			gateway.PublicIPs = append(gateway.PublicIPs, *address.PublicIp)
		}
	}
	return gateway
}

// Endpoint is an available VPC endpoint.
type Endpoint struct {
	// Service is the name without its region, such as ecr.dkr.
	ID, Service         string
	Gateway, PrivateDNS bool
	RouteTables, Groups []string
}

// Endpoints describes a VPC's available endpoints.
func (a *Account) Endpoints(ctx context.Context, vpc string) ([]Endpoint, error) {
	return fact.Get(ctx, a.cache, vpc, func(ctx context.Context) ([]Endpoint, error) {
		return collect(ctx,
			ec2.NewDescribeVpcEndpointsPaginator(a.ec2, &ec2.DescribeVpcEndpointsInput{
				Filters:    filters(filter("vpc-id", vpc)),
				MaxResults: fullPage,
			}),
			func(p *ec2.DescribeVpcEndpointsOutput) []types.VpcEndpoint {
				return slices.DeleteFunc(p.VpcEndpoints, func(e types.VpcEndpoint) bool {
					return !strings.EqualFold(string(e.State), "available")
				})
			}, func(e types.VpcEndpoint) Endpoint {
				_, service, _ := strings.Cut(str(e.ServiceName), "amazonaws.")
				endpoint := Endpoint{
					ID:          str(e.VpcEndpointId),
					Service:     strings.TrimPrefix(service, a.Region+"."),
					Gateway:     e.VpcEndpointType == types.VpcEndpointTypeGateway,
					PrivateDNS:  aws.ToBool(e.PrivateDnsEnabled),
					RouteTables: e.RouteTableIds,
				}
				for _, g := range e.Groups {
					endpoint.Groups = append(endpoint.Groups, str(g.GroupId))
				}
				return endpoint
			})
	})
}
