// Package pause is a sleep that can be cancelled.
package pause

import (
	"context"
	"time"
)

// For returns nil after the duration, or the context's error as soon as it ends.
func For(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
