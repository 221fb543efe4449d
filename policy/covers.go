package policy

import (
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// Covers reports whether a call keeps to the patterns in an agent's list of tools. A command line
// does if they alone would allow it in the default mode, and any other call if one matches it.
// A pattern that cannot be parsed covers nothing.
func (p *Policy) Covers(patterns []string, req Request) bool {
	if !takesCommand(req.Tool.Name) {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			condition, err := ParseCondition(pattern, p.places)
			return err == nil && condition.Matches(req)
		})
	}
	var settings config.Settings
	for _, pattern := range patterns {
		settings.Permissions.Allow = append(settings.Permissions.Allow, config.Rule{Text: pattern})
	}
	alone, err := Compile(&settings, p.places)
	req.Mode, req.Grants, req.HookAllowed = tool.ModeDefault, nil, false
	return err == nil && alone.Decide(req).Verdict == Allow
}
