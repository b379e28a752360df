// Package account reads an AWS account. Each distinct read is made once per run.
package account

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/karp-preflight/karp-preflight/awsenv"
	"github.com/karp-preflight/karp-preflight/internal/fact"
)

// Account is one region of an account, as one identity sees it.
type Account struct {
	Env                   *awsenv.Env
	Partition, ID, Region string

	cfg   aws.Config
	cache *fact.Cache
	ec2   *ec2.Client
	iam   *iam.Client
	eks   *eks.Client
	sqs   *sqs.Client
}

// New returns an account whose reads are made under run.
func New(run context.Context, env *awsenv.Env) *Account {
	cfg, caller := env.Config(), env.Caller()
	return &Account{
		Env:       env,
		Partition: caller.Partition,
		ID:        caller.AccountID,
		Region:    cfg.Region,
		cfg:       cfg,
		cache:     fact.NewCache(run),
		ec2:       ec2.NewFromConfig(cfg),
		iam:       iam.NewFromConfig(cfg),
		eks:       eks.NewFromConfig(cfg),
		sqs:       sqs.NewFromConfig(cfg),
	}
}

// patience is how long a run waits for a read that no verdict needs.
const patience = 3 * time.Second

// Briefly makes a read that the run can do without, and gives up on it soon.
func Briefly[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return read(ctx)
}

// Optional is Briefly for a read that only adds to a finding. It reports whether it got an answer.
func Optional[T any](ctx context.Context, read func(context.Context) (T, error)) (T, bool) {
	value, err := Briefly(ctx, read)
	return value, err == nil
}

// pager is any of the SDK's paginators.
type pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// collect reads every page, and converts its items.
func collect[Page, Options, Item, Out any](
	ctx context.Context, p pager[Page, Options], items func(Page) []Item, convert func(Item) Out,
) ([]Out, error) {
	var all []Out
	for p.HasMorePages() {
		page, err := p.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, item := range items(page) {
			all = append(all, convert(item))
		}
	}
	return all, nil
}

func same[T any](item T) T { return item }

func str(s *string) string { return aws.ToString(s) }

func num(n *int32) int { return int(aws.ToInt32(n)) }

// orZero lets a chain of optional fields be read without a test at each.
func orZero[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}

func names[S ~string](values []S) []string {
	var all []string
	for _, v := range values {
		all = append(all, string(v))
	}
	return all
}
