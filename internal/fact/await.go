package fact

import (
	"context"
	"time"
)

// Grace is how long work may go on after its run has ended.
const Grace = 500 * time.Millisecond

// Await runs work that cannot watch a context, such as a parser or a read from a pipe.
// If ctx ends and the work outlasts Grace, it is left behind and Await returns ctx's error.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		done <- Protect(func() (err error) {
			value, err = work()
			return err
		})
	}()
	for ended, overdue := ctx.Done(), (<-chan time.Time)(nil); ; {
		select {
		case err := <-done:
			return value, err
		case <-ended:
			ended, overdue = nil, time.After(Grace)
		case <-overdue:
			var zero T
			return zero, ctx.Err()
		}
	}
}
