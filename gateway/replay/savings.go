package replay

import (
	"context"
	"fmt"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Savings counts past prompts, and those of them that mode contained would not have shown.
type Savings struct{ Prompts, Saved int }

// ContainedSavings judges again, in mode contained, each call that asked in another mode.
func (h History) ContainedSavings(ctx context.Context) (savings Savings, err error) {
	h.Mode, h.Filter.Decision = tool.ModeContained, string(policy.Ask)
	// A call that was repeated with its approval was one prompt.
	var counted recent[bool]
	_, err = h.each(ctx, h.Filter, func(r *audit.Record, now Judgement) {
		_, isRepeat := counted.get(r.Approval)
		if isRepeat && r.Approval != "" || r.Mode == string(tool.ModeContained) {
			return
		}
		counted.put(r.Approval, true)
		savings.Prompts++
		if now.Verdict == policy.Allow {
			savings.Saved++
		}
	})
	return savings, err
}

// String says it to a person.
func (s Savings) String() string {
	return fmt.Sprintf("Mode contained would have saved %d of %d prompts. It asks instead when a command first connects to a host.", s.Saved, s.Prompts)
}
