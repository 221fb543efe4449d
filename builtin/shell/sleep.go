package shell

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/tool"
)

type sleepInput struct {
	Duration int64 `json:"duration_ms" min:"0" max:"600000"`
}

func sleep() *tool.Tool {
	spec := tool.Spec{
		Name: "Sleep", Family: family, ReadOnly: true, Idempotent: true,
		Description: "Wait for up to 10 minutes, without a shell. To wait for a task or an event, use TaskOutput or Monitor, which return as soon as it happens.",
	}
	return tool.New(spec, func(_ context.Context, _ *tool.Call, in sleepInput) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			start, duration := time.Now(), time.Duration(in.Duration)*time.Millisecond
			if err := pause.For(ctx, duration); err != nil {
				return nil, fmt.Errorf("woken after %v: %w", time.Since(start).Round(time.Millisecond), err)
			}
			return tool.Textf("Slept for %v.", duration), nil
		}}, nil
	})
}
