package policy

import (
	"slices"

	"github.com/toolgate/toolgate/tool/effect"
)

// Asks reports whether any ask rule matches, or might match, any part of the call, whatever else would decide it.
func (p *Policy) Asks(req Request) bool {
	j := p.judge(req)
	return j.callRule(&j.ask) != nil || slices.ContainsFunc(req.Effects, func(e effect.Effect) bool {
		_, match := j.restriction(&j.ask, &e)
		return match != no
	})
}
