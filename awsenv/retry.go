package awsenv

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

const (
	// callTimeout bounds a call with all its retries, for programs that set no deadline.
	callTimeout = 2 * time.Minute
	// attemptTimeout bounds one request: a blocked network hangs rather than refuses.
	attemptTimeout = 25 * time.Second

	faultAttempts    = 4
	throttleAttempts = 30
)

// errStalled marks a request that ran into attemptTimeout, which is worth another try.
var errStalled = errors.New("the request got no answer")

// newRetryer keeps trying a throttled call, which will succeed in the end, and
// soon gives up on other faults. The SDK's retry budget is off: a burst of
// throttled simulations would spend it.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = throttleAttempts
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(backoff)
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(stalled)}, o.Retryables...)
	})
}

func stalled(err error) aws.Ternary {
	switch {
	case errors.Is(err, errStalled):
		return aws.TrueTernary
	case errors.Is(err, context.DeadlineExceeded):
		return aws.FalseTernary
	default:
		return aws.UnknownTernary
	}
}

func backoff(attempt int, err error) (time.Duration, error) {
	if attempt >= faultAttempts && !throttled(err) {
		return 0, err
	}
	ceiling := 50 * time.Millisecond << min(attempt, 5)
	return rand.N(ceiling), nil //nolint:gosec // Jitter is no secret.
}

func throttled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}
