package policy

import (
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// limits holds a script to its word, if it runs only because its commands are taken to read or to edit.
// Such a command can still be made to run other code, as git can by a repository's config.
func (j *judge) limits() confine.Limits {
	if !takesCommand(j.Tool) || !j.confines(j.Request) || j.blanketAllow().Verdict == Allow {
		return confine.Limits{}
	}
	limits := confine.Limits{Offline: true, ReadOnly: true}
	takenOnTrust, presumes, readsUnknown, readsOutside := false, false, false, false
	for i := range j.Effects {
		e := &j.Effects[i]
		switch {
		case e.Kind == effect.Write && !cmdline.InTemp(e):
			limits.ReadOnly = false
		case isUnknownOperand(e):
			readsUnknown = true
		case e.Kind == effect.Read:
			readsOutside = readsOutside || e.Path.Real != "" && j.workdir(e.Path.Real) == "" && !j.inTemp(e.Path.Real)
		case e.Kind == effect.Write:
		case e.Kind == effect.Run && e.Command.Presumed != effect.Opaque && j.commandRule(e.Command) == nil:
			takenOnTrust, presumes, readsUnknown = true, true, true
		case e.Kind != effect.Run, e.Command.Role < effect.Editing:
			return confine.Limits{} // a rule or a person has allowed something that may do anything
		default:
			takenOnTrust = takenOnTrust || j.commandRule(e.Command) == nil
		}
	}
	if !takenOnTrust {
		return confine.Limits{}
	}
	limits.ReadsInside = readsUnknown && !readsOutside && j.watched() && j.Sandbox.Masks
	// A name that turns out to be an option may run anything, so all that the limits leave open must be free in this mode.
	leavesOnlyWhatIsFree := limits.ReadsInside && (limits.ReadOnly || j.acceptsEdits())
	if presumes && !leavesOnlyWhatIsFree {
		return confine.Limits{}
	}
	return limits
}

// roleOf is a command's role, or the one presumed of it if the sandbox holds it to that.
func (j *judge) roleOf(c *effect.Command) effect.Role {
	if c.Presumed != effect.Opaque && j.Sandbox.Writes && j.callLimits().ReadsInside {
		return c.Presumed
	}
	return c.Role
}

// isUnknownOperand reports whether an effect reads a file whose name only the run can tell.
func isUnknownOperand(e *effect.Effect) bool {
	return e.Kind == effect.Read && e.Path.Real == "" && e.How != effect.AsRepository && !cmdline.InTemp(e)
}

// repositoryPermission lets git read in a repository if the kernel holds it to reading, or if nothing there can run a program.
func (j *judge) repositoryPermission(e *effect.Effect) Decision {
	switch {
	case j.roleOf(e.Command) < effect.Harmless:
		return allowed("The command's own permission covers its repository.")
	case j.Sandbox.Writes && j.callLimits().ReadOnly:
		return allowed("The sandbox holds the command to reading.")
	case j.blanket.Verdict == Allow:
		return j.blanket
	}
	if r := j.commandRule(e.Command); r != nil {
		return r.decision()
	}
	risk := j.repositoryRisk(e.Path.Real)
	if risk == "" {
		return allowed("Nothing in the repository can make git run a program.")
	}
	verdict := Ask
	if j.Mode == tool.ModePlan {
		verdict = Deny
	}
	d := decided(verdict, "%s could run a program, by way of %s.", quoteCommand(e.Command), risk)
	if j.Sandbox.Writes && j.confines(j.Request) {
		d.Reason += " In a call of its own the sandbox would hold it to reading."
	}
	return d
}

// callLimits is limits, worked out once.
func (j *judge) callLimits() confine.Limits {
	if j.knownLimits == nil {
		j.knownLimits = new(j.limits())
	}
	return *j.knownLimits
}

// repositoryRisk names what could make git run a program in dir, which is "" if only a run can tell.
func (j *judge) repositoryRisk(dir string) string {
	if dir == "" || j.foreign(dir) {
		return "a repository that only a run can tell"
	}
	if top := gitrepo.FindTop(dir); top != gitrepo.FindTop(j.Root) {
		return "the repository " + j.shorten(top) + ", which is not the workspace's"
	}
	return gitrepo.ReaderRisk(dir, j.places.Home)
}
