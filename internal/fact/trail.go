package fact

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/karp-preflight/karp-preflight/internal/text"
)

// Assumption is an input that was not given, and what stands in for it.
type Assumption struct {
	Input          string
	Value, Because text.Text
}

// Trail collects the assumptions behind everything read under one context.
type Trail struct {
	mu      sync.Mutex
	byInput map[string]Assumption
}

type trailKey struct{}

// Follow starts an empty trail. What is read under the returned context goes
// into it, and not into any trail of ctx.
func Follow(ctx context.Context) (context.Context, *Trail) {
	trail := &Trail{byInput: map[string]Assumption{}}
	return context.WithValue(ctx, trailKey{}, trail), trail
}

// Fork starts a trail with what the trail in ctx holds so far.
func Fork(ctx context.Context) (context.Context, *Trail) {
	forked, trail := Follow(ctx)
	if parent, ok := ctx.Value(trailKey{}).(*Trail); ok {
		for _, a := range parent.Assumptions() {
			trail.byInput[a.Input] = a
		}
	}
	return forked, trail
}

// Assume marks whatever is being worked out under ctx as resting on a.
func Assume(ctx context.Context, a Assumption) {
	if trail, ok := ctx.Value(trailKey{}).(*Trail); ok {
		trail.mu.Lock()
		defer trail.mu.Unlock()
		trail.byInput[a.Input] = a
	}
}

// Assumptions returns what the trail holds, ordered by input.
func (t *Trail) Assumptions() []Assumption {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.byInput), func(a, b Assumption) int { return cmp.Compare(a.Input, b.Input) })
}

// Assumed names the inputs that were assumed for what has been read under ctx so far, in order.
func Assumed(ctx context.Context) []string {
	t, ok := ctx.Value(trailKey{}).(*Trail)
	if !ok {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Keys(t.byInput))
}
