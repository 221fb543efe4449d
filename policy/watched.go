package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file judges what a running command does, and says which doubts can be left to the run.

// watched reports whether a supervisor sees the call's commands run. With the sandbox off it still does, unless that would break them.
func (j *judge) watched() bool {
	if !j.Sandbox.Watches || !takesCommand(j.Tool) || has(j.Effects, effect.Unsandbox) {
		return false
	}
	if j.sandbox.Enabled && j.Sandbox.Writes {
		return j.confines(j.Request)
	}
	return !slices.ContainsFunc(j.Effects, func(e effect.Effect) bool {
		return e.Kind == effect.Run && effect.RaisesPrivileges(cmdline.ProgramName(e.Command.Argv[0]))
	})
}

// runWillTell reports whether a deny or ask rule holds while the command runs, so that a doubt about e is no reason to ask now.
func (j *judge) runWillTell(r *rule, e *effect.Effect) bool {
	switch {
	case r.command != nil:
		return j.Tool.Rules == tool.BashRules && r.command.showsAtExec()
	case e.Kind == effect.Write:
		return j.inWholeSandbox() || e.Path.Real != ""
	}
	// Reads are not stopped, so only a mask holds. The same one keeps the file from being changed.
	if r.family == tool.EditRules {
		return j.inWholeSandbox()
	}
	return r.verdict == Deny && !j.restrictsOnly && r.bindsSandbox() && j.inWholeSandbox() && j.masks(r)
}

// doubts returns the rules whose doubts about e the run cannot resolve.
func (j *judge) doubts(s *scope, e *effect.Effect) *scope {
	runTells := func(r *rule) bool { return j.runWillTell(r, e) }
	left := *s
	left.commands = slices.DeleteFunc(slices.Clone(s.commands), runTells)
	left.reads = slices.DeleteFunc(slices.Clone(s.reads), runTells)
	left.writes = slices.DeleteFunc(slices.Clone(s.writes), runTells)
	return &left
}

// masks reports whether the sandbox hides all that a rule on paths matches.
func (j *judge) masks(r *rule) bool {
	base := r.path.realBase()
	return r.path.base == "" || r.path.rest == "" || j.workdir(base) != "" || slices.Contains(j.profile().MaskRoots, base)
}

// showsAtExec reports whether all that the pattern asks for is in the words with which a program starts.
func (p *commandPattern) showsAtExec() bool {
	s := p.steps[0]
	return len(p.steps) == 1 && !p.expands && s.env == nil && s.redirects == nil && !cmdline.IsBuiltin(s.program)
}

// watchedRun judges a program that is about to start.
func (j *judge) watchedRun(e *effect.Effect) Decision {
	decision := allowed("No rule restricts it.")
	for _, spelling := range cmdline.Spellings(e.Command) {
		spelling.FoldCase = j.Tool.Rules == tool.PowerShellRules
		if j.startsReserved(spelling) {
			return decided(Deny, onlyAPerson)
		}
		for _, r := range slices.Concat(j.deny.commands, j.ask.commands) {
			if j.surelyMatches(r, spelling) && (r.verdict == Deny || !j.wasAnswered(r, e.Command, spelling)) {
				found := r.decision()
				found.Reason = fmt.Sprintf("The %s rule %s matches %s, which the command started.", r.verdict, r.Text, j.describe(e))
				decision = weightier(decision, found)
			}
		}
	}
	return decision
}

func (j *judge) surelyMatches(r *rule, c *effect.Command) bool {
	return r.command.catches(j.subject(c), &j.chained) == yes
}

// wasAnswered reports whether a person has said yes, under an ask rule, to this command or to one that started it.
func (j *judge) wasAnswered(r *rule, started, spelling *effect.Command) bool {
	for outer := started.Via; outer != nil; outer = outer.Via {
		if slices.ContainsFunc(cmdline.Spellings(outer), func(c *effect.Command) bool { return j.surelyMatches(r, c) }) {
			return true
		}
	}
	return slices.ContainsFunc(j.Effects, func(own effect.Effect) bool {
		return own.Kind == effect.Run && j.surelyMatches(r, own.Command) && mayBecome(own.Command.Argv, spelling.Argv)
	})
}

// mayBecome reports whether a command as written, with its gaps, can be the one that starts.
func mayBecome(written, started []string) bool {
	if cmdline.ProgramName(written[0]) != cmdline.ProgramName(started[0]) {
		return false
	}
	pattern := strings.Join(written[1:], " ")
	// A gap that splits into words may be none at all.
	pattern = strings.NewReplacer(" "+effect.Gaps, effect.Gap, "\x01", "", "\x02", "").Replace(pattern)
	return matchWild(pattern, effect.Gap, strings.Join(started[1:], " "))
}

// watchedWrite judges a change that a command is about to make.
func (j *judge) watchedWrite(e *effect.Effect) Decision {
	name := e.Path.Real
	if j.secret(name) {
		return j.refuseSecret(e)
	}
	if holder(j.resolved().denyWrite, name) != "" {
		return decided(Deny, "The setting sandbox.filesystem.denyWrite refuses %s.", j.describe(e))
	}
	if denied := j.objectionIn(&j.deny, e); denied.Verdict != "" {
		return denied
	}
	for _, r := range j.ask.writes {
		alone := []*rule{r}
		matches := func(e effect.Effect) bool {
			return e.Kind == effect.Write && pathRule(alone, j.anchors, e.Path.Real) != nil
		}
		if matches(*e) && !slices.ContainsFunc(j.Effects, matches) {
			return j.objectionIn(&scope{verdict: Ask, writes: alone}, e)
		}
	}
	if j.restrictsOnly {
		return allowed("No rule matches.")
	}
	if e.Guarded == effect.Outside {
		if !j.isOpened(e.Path) {
			return decided(Deny, "The sandbox refuses %s.", j.describe(e))
		}
		e = &effect.Effect{Kind: effect.Write, How: effect.Watched, Path: e.Path, Guarded: effect.NotGuarded}
	}
	switch guard := j.guardOn(e); {
	case guard == effect.NotGuarded, j.isCoveredByApproval(guard, e):
		return allowed("The command's own permission covers it.")
	case guard == effect.GitControl && e.Name != "":
		return personal("Only a person may approve this git setting, which runs a program or says where code goes: %s.", strings.ReplaceAll(e.Name, "\n", "; "))
	case guard == effect.GitControl:
		return personal("Only a person may approve %s: git runs what it holds, outside the sandbox too.", j.describe(e))
	}
	return personal("Only a person may approve %s: the path is protected, since other programs run what it holds. A yes covers the other protected files that this command changes.", j.describe(e))
}

// guardOn says why a write is one to ask a person about, in the mode in force.
func (j *judge) guardOn(e *effect.Effect) effect.Guarded {
	name := e.Path.Real
	below, _ := under(j.workdir(name), name)
	removesRepository := e.How == effect.AsRemoval && e.Tree && changesGitFolder(e, below)
	switch {
	case j.guarded(name) || e.Tree && j.holdsGuarded(name, e.Walk):
		return effect.Protected
	case j.Mode == tool.ModeBypass:
		return effect.NotGuarded
	case e.Guarded == effect.GitControl && j.places.Boundary != nil:
		return effect.NotGuarded // there git never runs outside the sandbox
	case e.Guarded != effect.ByName:
		return e.Guarded
	case gitrepo.IsControl(name), removesRepository:
		return effect.GitControl
	case protectedFromCommands(below):
		return effect.Protected
	case e.How != effect.Watched && j.isNamedControl(name): // a run meets those as masks
		return effect.Protected
	}
	return effect.NotGuarded
}

// isCoveredByApproval reports whether a person's yes to the call, or to something that it has done since, covers a guarded write.
func (j *judge) isCoveredByApproval(guard effect.Guarded, e *effect.Effect) bool {
	if j.Approved && e.Name != "" && j.showsSettings(e.Name) {
		return true
	}
	return slices.ContainsFunc(j.Effects, func(own effect.Effect) bool {
		writesKnownPath := own.Kind == effect.Write && own.Path.Real != ""
		wasApproved := own.How == effect.Watched || j.Approved
		if !writesKnownPath || !wasApproved {
			return false
		}
		given := j.guardOn(&own)
		switch {
		case given == effect.NotGuarded:
			return false
		case guard == effect.Protected && j.workdir(e.Path.Real) != "":
			return true
		case e.Name != "":
			return own.Path.Real == e.Path.Real && (own.Name == "" || own.Name == e.Name)
		}
		// Leave for one of a repository's hooks covers the others.
		sameHooks := filepath.Dir(own.Path.Real) == filepath.Dir(e.Path.Real) && filepath.Base(filepath.Dir(e.Path.Real)) == "hooks"
		return sameHooks || own.Name == "" && fspath.Within(own.Path.Real, e.Path.Real)
	})
}

// showsSettings reports whether each value in lines of "name = value" is a word of a git command in the call's own text.
func (j *judge) showsSettings(settings string) bool {
	for line := range strings.SplitSeq(settings, "\n") {
		_, value, _ := strings.Cut(line, " = ")
		shown := slices.ContainsFunc(j.Effects, func(own effect.Effect) bool {
			return own.Kind == effect.Run && own.How != effect.Watched && cmdline.ProgramName(own.Command.Argv[0]) == "git" && slices.Contains(own.Command.Argv, value)
		})
		if !shown {
			return false
		}
	}
	return true
}

// lossPermission lets a command destroy what cannot be kept only where all of it is allowed outright.
func (j *judge) lossPermission() Decision {
	if r := j.callRule(&j.granted); r != nil {
		return r.decision()
	}
	if j.Mode == tool.ModeBypass {
		return allowed("Mode bypassPermissions allows it.")
	}
	return personal("A person must agree to a change that cannot be undone.")
}
