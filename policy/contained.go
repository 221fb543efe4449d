package policy

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/redact"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file has what mode contained adds to acceptEdits, apart from its questions about hosts.

// canContain reports whether commands can be confined, kept off the network and watched.
func (p *ruleset) canContain(machine confine.Enforcement) bool {
	return p.sandbox.Enabled && machine.Writes && machine.Masks && machine.Watches
}

// ContainedCaveat says why mode contained acts as acceptEdits, or is "" if it does not.
func (p *Policy) ContainedCaveat(machine confine.Enforcement) string {
	why := "no supervisor can watch commands on this machine"
	switch {
	case p.own.canContain(machine):
		return ""
	case !p.own.sandbox.Enabled:
		why = "the sandbox is switched off"
	case !machine.Masks:
		why = "this machine cannot give commands a private network"
	}
	return "Mode contained asks as acceptEdits does, because " + why + "."
}

// isContained reports whether the call is a command that mode contained lets run.
func (j *judge) isContained() bool { return j.Mode == tool.ModeContained && j.guardsWrites() }

// acceptsEdits reports whether the mode lets the working directories be changed.
func (j *judge) acceptsEdits() bool {
	return j.Mode == tool.ModeAcceptEdits || j.Mode == tool.ModeContained
}

// commandCouldRead reports whether the sandbox leaves a real path readable. The rules on paths have had their say.
func (j *judge) commandCouldRead(name string) bool {
	profile := j.profile()
	// The sandbox has processes and devices of its own.
	isElsewhere := holder([]string{"/proc", "/dev"}, name) != ""
	isHidden := holder(profile.Hidden, name) != "" && holder(profile.Readable, name) == ""
	return name != "" && !isElsewhere && !isHidden && !j.foreign(name)
}

// hiddenFromCommands lists the places that a search by a file tool leaves out, where it runs only because a command could have.
func (j *judge) hiddenFromCommands() []string {
	if j.Mode != tool.ModeContained || j.Approved || j.blanketAllow().Verdict == Allow {
		return nil
	}
	return slices.DeleteFunc(append([]string{"/proc", "/dev"}, j.profile().Hidden...), func(dir string) bool {
		return slices.ContainsFunc(j.Effects, func(e effect.Effect) bool { return fspath.Within(dir, e.Path.Real) })
	})
}

// isSecretVariable reports whether commands must do without a NAME=value pair.
func (p *ruleset) isSecretVariable(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return redact.IsSecretVariable(pair) && !slices.Contains(p.passEnv, name)
}
