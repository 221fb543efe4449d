package policy

import (
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file has all that the policy does differently for an account with a boundary.

// owns reports whether a real path is the account's to change, by its boundary alone.
func (p *ruleset) owns(name string) bool {
	places := p.resolved()
	return p.places.Boundary == nil || holder(places.workdirs, name) != "" || fspath.Within(places.home, name) || p.inPrivateTemp(name)
}

// inPrivateTemp reports whether a real path is in the folder that the account has as /tmp.
func (p *ruleset) inPrivateTemp(name string) bool {
	return p.places.Boundary != nil && fspath.Within(p.places.Boundary.Temp, name)
}

// foreign reports whether a real path is closed to the account, whatever is allowed or approved.
func (p *ruleset) foreign(name string) bool {
	return !p.owns(name) && holder(p.resolved().readable, name) == ""
}

// leavesBoundary refuses, without a look at the disk, a tool's own work beyond the boundary.
// A command's is left to its sandbox. It has no verdict for any other effect.
func (j *judge) leavesBoundary(e *effect.Effect) Decision {
	switch {
	case j.places.Boundary == nil:
		return Decision{}
	case e.Kind == effect.Unsandbox:
		return decided(Deny, "On a team's server every command runs in the sandbox: leave out dangerouslyDisableSandbox.")
	case e.Kind == effect.Open:
		return decided(Deny, "On a team's server only the admin says where commands can write: leave out allowWrite.")
	case takesCommand(j.Tool):
		return Decision{}
	case e.Kind == effect.Read && j.foreign(e.Path.Real), e.Kind == effect.Write && !j.owns(e.Path.Real):
		return decided(Deny, "This is a shared server, where your files are in %s. Nothing can open up %s.", j.places.Workspace, j.describe(e))
	}
	return Decision{}
}

// keptInside narrows a command's effect so that judging it walks nowhere beyond the boundary.
func (j *judge) keptInside(e *effect.Effect) *effect.Effect {
	touchesPath := e.Kind == effect.Read || e.Kind == effect.Write
	if j.places.Boundary == nil || !touchesPath || !takesCommand(j.Tool) {
		return e
	}
	narrowed := *e
	if j.foreign(e.Path.Real) {
		narrowed.Tree = false
		if e.How == effect.AsListing {
			narrowed.How = effect.AsOperand
		}
	} else if e.Walk != nil {
		walk := *e.Walk
		walk.FollowLinks = false
		narrowed.Walk = &walk
	}
	return &narrowed
}

// isolate narrows a profile to the boundary. The account's own rules and links decide much of a profile,
// so whatever it opens is taken from the admin's settings, and whatever it restricts must be the account's.
func (p *ruleset) isolate(profile *confine.Profile) {
	if p.places.Boundary == nil {
		return
	}
	places, files := p.resolved(), p.sandbox.Filesystem
	notOwned := func(name string) bool { return !p.owns(name) }
	profile.Isolation, profile.Required = p.places.Isolation, true
	profile.PrivateTemp = p.places.Boundary.Temp
	profile.StateDir = realPath(p.places.ServerState)
	profile.Workdirs = slices.DeleteFunc(profile.Workdirs, notOwned)
	profile.Writable = realPaths([]string{places.home}, files.AllowWrite)
	profile.Readable = realPaths([]string{places.output}, p.places.Readable, files.AllowRead)
	profile.ReadOnly = append(slices.DeleteFunc(profile.ReadOnly, notOwned), realPaths(files.DenyWrite)...)
	profile.Hidden = append(slices.DeleteFunc(profile.Hidden, notOwned), realPaths(p.places.Withheld, files.DenyRead)...)
	profile.MaskRoots, profile.AllSockets = nil, false
	if profile.AllowHost == nil {
		profile.AllowHost = func(string) bool { return true }
	}
}
