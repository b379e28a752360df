package fleet

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/karp-preflight/karp-preflight/checks"
	"github.com/karp-preflight/karp-preflight/internal/sample"
	"github.com/karp-preflight/karp-preflight/report"
)

func TestParse(t *testing.T) {
	targets, err := Parse("f", []byte(`defaults: {region: eu-west-1, interruptionQueue: q, skip: nodeclass.amis}
targets:
  - {cluster: a, assumeRole: "arn:aws:iam::111122223333:role/r", interruptionQueue: "", isolatedVPC: true, var: {A: b}}
  - {name: second, cluster: b, require: []}`), Target{})
	if err != nil {
		t.Fatal(err)
	}
	a, b := targets[0], targets[1]
	got := fmt.Sprintln(a.Name, *a.InterruptionQueue == "", *a.IsolatedVPC, a.Vars, a.Require, b.Name, *b.InterruptionQueue,
		b.Require)
	if want := "111122223333/eu-west-1/a true true map[A:b] [nodeclass.subnets nodeclass.security-groups] second q []\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheSelectorChecksThatRunAreRequired(t *testing.T) {
	const amis, subnets, groups = "nodeclass.amis", "nodeclass.subnets", "nodeclass.security-groups"
	for choice, want := range map[string][]string{
		`only: "iam, nodeclass"`:          {subnets, groups, amis},
		`only: NodeClass`:                 {subnets, groups, amis},
		`only: nodeclass.sub`:             {subnets},
		`only: node.network`:              {subnets, groups},
		`only: pricing`:                   nil,
		`skip: "pricing, nodeclass.amis"`: {subnets, groups},
	} {
		targets, err := Parse("f", []byte("targets: [{cluster: a, "+choice+"}]"), Target{})
		if err != nil {
			t.Fatal(err)
		} else if !slices.Equal(targets[0].Require, want) {
			t.Errorf("%s requires %s", choice, targets[0].Require)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for content, want := range map[string]string{
		"targets: []": "at least one", "target: [{cluster: a}]": "did you mean targets?",
		"targets: [{cluster: a}, {cluster: a}]":           "two targets are named",
		"targets: [{cluster: a, karpenterVersion: 1.10}]": "in quotes", "targets: [{cluster: [a, b]}]": "takes one value",
		"targets: [{cluster: a, kube: maybe}]": "true or false",
	} {
		if _, err := Parse("f", []byte(content), Target{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", content, err)
		}
	}
}

// BenchmarkFleet gives each target an account of its own.
func BenchmarkFleet(b *testing.B) {
	types := sample.Catalogue(true)
	for _, size := range []int{20, 200} {
		b.Run(fmt.Sprint(size, "-targets"), func(b *testing.B) {
			var targets []Target
			for i := range size {
				targets = append(targets, Target{
					Profile: fmt.Sprint(i), Options: checks.Options{Cluster: "c", Role: "c-controller"},
				})
			}
			for b.Loop() {
				r := Runner{
					Load: func(context.Context, []string) ([]checks.File, error) { return nil, nil },
					Config: func(context.Context, string) (aws.Config, error) {
						w := sample.Healthy("c")
						w.Types = slices.Clip(types)
						return w.Config(), nil
					},
				}
				if fleet := r.CheckAll(b.Context(), targets, DefaultParallel, nil); fleet.Status != report.Pass {
					b.Fatal(fleet.Targets[0])
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys>>20), "process-MiB")
		})
	}
}
