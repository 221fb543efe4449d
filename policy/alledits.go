package policy

import (
	"slices"

	"github.com/toolgate/toolgate/tool/effect"
)

// AllEdits is the allow rule for every edit in the workspace.
const AllEdits = "Edit(./**)"

// AllEditsWouldAllow reports whether a call that asks is only an edit, which [AllEdits] would let through.
func (p *Policy) AllEditsWouldAllow(req Request) bool {
	req.Grants = append(slices.Clip(req.Grants), AllEdits)
	return !takesCommand(req.Tool) && has(req.Effects, effect.Write) && p.Decide(req).Verdict == Allow
}
