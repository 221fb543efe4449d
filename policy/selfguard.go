package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// selfGuard applies the limits that hold whatever the rules say. It returns no verdict if none does.
func (j *judge) selfGuard(e *effect.Effect) Decision {
	switch e.Kind {
	case effect.Read, effect.Write:
		return j.guardPath(e)
	case effect.Open:
		if j.secret(e.Path.Real) {
			return j.refuseSecret(e)
		}
	case effect.Run:
		switch j.runsReserved(e.Command) {
		case yes:
			return decided(Deny, onlyAPerson)
		case maybe:
			if !j.watched() {
				return personal("%s may be toolgate itself. %s", quoteCommand(e.Command), onlyAPerson)
			}
		}
	case effect.Unknown:
		if cmdline.IsInline(e) {
			if e.Name != effect.Gap && !j.watched() && j.runsReserved(&effect.Command{Argv: cmdline.InlineWords(e.Name)}) == yes {
				return personal("%s may start toolgate itself. %s", quoteCommand(e.Command), onlyAPerson)
			}
			break
		}
		words := strings.FieldsFunc(e.Name, func(c rune) bool { return strings.ContainsRune(" \t\n'\"`;&|()", c) })
		if j.runsReserved(&effect.Command{Argv: words}) == yes {
			return decided(Deny, onlyAPerson)
		}
	}
	return Decision{}
}

func (j *judge) guardPath(e *effect.Effect) Decision {
	name := e.Path.Real
	if name == "" {
		return j.guardUnknownPath(e)
	}
	removesVital := e.How == effect.AsRemoval && (j.vital(name) || j.vital(e.Path.Given))
	if removesVital && !j.secret(name) {
		return personal("Removing %s needs a person's approval in every mode.", name)
	}
	changesOutput := e.Kind == effect.Write && fspath.Within(j.resolved().output, name)
	reachesSecrets := e.Tree && j.holdsSecrets(name)
	if j.secret(name) || changesOutput || reachesSecrets {
		return j.refuseSecret(e)
	}
	if e.Kind == effect.Read {
		return j.guardRead(e)
	}
	return j.guardWrite(e)
}

func (j *judge) refuseSecret(e *effect.Effect) Decision {
	return decided(Deny, "No tool may touch toolgate's state or a process's environment, which rules out %s.", j.describe(e))
}

// holdsSecrets reports whether the state folder or a process's environment lies under dir.
func (j *judge) holdsSecrets(dir string) bool {
	state := j.resolved().state
	holdsState := state != "" && fspath.Within(dir, state)
	return holdsState || fspath.Within(dir, "/proc") || holdsEnviron(dir)
}

func (j *judge) guardRead(e *effect.Effect) Decision {
	if e.How == effect.AsMention && j.guarded(e.Path.Real) && !j.inWholeSandbox() {
		return personal("Only a person may approve %s: it is guarded, and no sandbox keeps the command from changing it.", j.describe(e))
	}
	if cmdline.FollowsLinks(e) && !j.walk(e, func(name string) bool { return !j.secret(name) }) {
		return personal("By way of a link, %s may reach toolgate's state.", j.describe(e))
	}
	return Decision{}
}

func (j *judge) guardWrite(e *effect.Effect) Decision {
	for _, spelling := range [...]string{e.Path.Real, e.Path.Given} {
		mayMeetGuarded := e.Tree && !j.guardsWrites() && j.holdsGuarded(spelling, e.Walk)
		if j.guarded(spelling) || mayMeetGuarded {
			return personal("Only a person may approve %s: toolgate's program, settings and hooks are guarded in every mode.", j.describe(e))
		}
		if j.Mode != tool.ModeBypass && j.isProtected(e, spelling) {
			return personal("Only a person may approve %s: the path is protected, since other programs run what it holds.", j.describe(e))
		}
	}
	return Decision{}
}

// isProtected reports whether a write that a call declares is to a protected path, in one of its spellings.
func (j *judge) isProtected(e *effect.Effect, spelling string) bool {
	switch e.How {
	case effect.Restoring:
		return j.guardOn(e) != effect.NotGuarded // refs and the index come back as freely as they went
	case effect.AsMemory:
		return false
	}
	if j.isNamedControl(spelling) {
		return true
	}
	below, _ := under(j.workdir(spelling), spelling)
	isOutside := j.workdir(spelling) == "" && j.workdir(e.Path.Real) == ""
	if isOutside {
		below = filepath.ToSlash(spelling)
	}
	// Where any script may run, a command's text asks only for what the supervisor would ask of the script.
	scriptsRunFree := j.blanket.Verdict == Allow && j.guardsWrites()
	switch {
	case !scriptsRunFree:
		return protected(below, true)
	case isOutside && j.inTemp(e.Path.Real):
		return false
	case isOutside && !j.isWritable(e.Path.Real):
		return protected(below, true)
	}
	return changesGitFolder(e, below) || gitrepo.IsControl(spelling) || protectedFromCommands(below)
}

func holdsEnviron(dir string) bool {
	below, ok := strings.CutPrefix(dir, "/proc/")
	return ok && strings.Trim(strings.ReplaceAll(below, "task", ""), "0123456789/") == ""
}

// guardUnknownPath goes by the start and the end of a name, which are all that is known of it.
func (j *judge) guardUnknownPath(e *effect.Effect) Decision {
	head, _, _ := strings.Cut(e.Name, effect.Gap)
	tail := e.Name[strings.LastIndex(e.Name, effect.Gap)+1:]
	sample := head + "x" + tail
	mayBeProtected := j.Mode != tool.ModeBypass && protected(sample, false)
	switch {
	case j.secret(sample) || j.secret(filepath.Clean(head)):
		return j.refuseSecret(e)
	case e.Kind == effect.Read:
		return Decision{}
	case e.How == effect.AsRemoval && head == "" && strings.Trim(e.Name, effect.Gap) == "/":
		return personal("If its variable is empty, %s removes everything from / down.", quoteCommand(e.Command))
	case j.guardsWrites():
	case mayBeProtected || j.mayBeGuarded(head, tail):
		return personal("Only a person may approve %s: it may be a protected file.", j.describe(e))
	}
	return Decision{}
}

// guardsWrites reports whether each write to a guarded file will be met, and asked about, as the command runs.
func (j *judge) guardsWrites() bool { return j.watched() && j.inWholeSandbox() }

// mayBeGuarded reports whether a name with this start and end looks like a guarded file's.
func (j *judge) mayBeGuarded(head, tail string) bool {
	return slices.ContainsFunc(j.resolved().guarded, func(name string) bool {
		dir := filepath.Dir(name)
		sameEnd := len(tail) > 1 && strings.Contains(tail, "/") && strings.HasSuffix(name, tail)
		sameFolder := head != "" && dir == filepath.Dir(head+"x") && dir != j.Root
		return sameEnd || sameFolder
	})
}

// vital reports whether name is /, a folder right under it, home, or holds the current directory.
func (j *judge) vital(name string) bool {
	parent := filepath.Dir(name)
	nearTop := filepath.Dir(parent) == parent
	return nearTop || fspath.Within(name, j.resolved().home) || fspath.Within(name, j.Dir) || fspath.Within(name, j.Root)
}
