package policy

import (
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool/effect"
)

// owns reports whether a real path is one that a team's member can change.
func (p *Policy) owns(name string) bool {
	places := p.resolved()
	return holder(places.workdirs, name) != "" || fspath.Within(places.home, name)
}

// foreign reports whether a real path is closed to a team's member, whatever is allowed or approved.
func (p *Policy) foreign(name string) bool {
	return p.places.Isolation != nil && !p.owns(name) && holder(p.resolved().readable, name) == ""
}

// inCell settles, without a look at the disk, an effect of a team's member that leaves their folder.
// A tool's own work stops here. A command's is left to its sandbox, and narrowed so that judging it walks nowhere else.
func (j *judge) inCell(e *effect.Effect) (*effect.Effect, Decision) {
	switch {
	case e.Kind == effect.Unsandbox:
		return e, decided(Deny, "On a team's server every command runs in the sandbox: leave out dangerouslyDisableSandbox.")
	case e.Kind != effect.Read && e.Kind != effect.Write:
		return e, Decision{}
	case !j.runsCommands():
		if j.foreign(e.Path.Real) || e.Kind == effect.Write && !j.owns(e.Path.Real) {
			return e, decided(Deny, "This is a shared server, where your files are in %s. Nothing can open up %s.", j.places.Workspace, j.describe(e))
		}
		return e, Decision{}
	}
	narrowed := *e
	if j.foreign(e.Path.Real) {
		if narrowed.Tree = false; e.How == effect.AsListing {
			narrowed.How = effect.AsOperand
		}
	} else if e.Walk != nil {
		walk := *e.Walk
		walk.OpensLinks, walk.FollowLinks, narrowed.Walk = false, false, &walk
	}
	return &narrowed, Decision{}
}

func (j *judge) runsCommands() bool { return takesCommand(j.Tool.Name) && j.Tool.Upstream == nil }

// cellProfile narrows a profile to a team member's folder. Their own rules and links decide
// much of it, so whatever it opens is taken from the admin's settings, and whatever it restricts must be theirs.
func (p *Policy) cellProfile(profile *confine.Profile) {
	places, files := p.resolved(), p.sandbox.Filesystem
	notOwned := func(name string) bool { return !p.owns(name) }
	profile.Isolation, profile.Required = p.places.Isolation, true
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
