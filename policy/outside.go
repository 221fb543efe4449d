package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file judges a command's writes to places that the sandbox keeps read-only. A yes opens what the command needs.

// opensTheSandbox reports whether allowing an effect lets a call reach more of this machine, which no model may decide.
func opensTheSandbox(e effect.Effect) bool {
	return e.Kind == effect.Open || e.Remote != nil || e.Kind == effect.Reach && effect.IsLocalService(e.Name)
}

// isWritable reports whether the sandbox lets every command change a real path.
func (j *judge) isWritable(name string) bool {
	profile := j.profile()
	return holder(slices.Concat(profile.Workdirs, profile.Writable, []string{"/dev"}), name) != ""
}

// editRule returns the allow rule with a path that covers a change.
func (j *judge) editRule(path fspath.Path) *rule {
	return first(j.granted.writes, func(r *rule) bool { return r.path != nil && j.admitsPath(r.path, path) })
}

// outsidePermission is for a write that only a rule on its path, or a yes, can make work.
func (j *judge) outsidePermission(e *effect.Effect) Decision {
	if r := j.editRule(e.Path); r != nil {
		return r.decision()
	}
	if j.isLikelyInside(e) {
		return allowed("It may well be in a working directory, and the sandbox refuses it if not.")
	}
	return j.noRule(e)
}

// isLikelyInside reports whether a contained command's write is one reading of a name that, from another
// directory that the shell may be in, lies in a working directory. That is no reason to ask, or to open anything.
func (j *judge) isLikelyInside(e *effect.Effect) bool {
	return e.Relative != "" && j.isContained() && slices.ContainsFunc(j.Effects, func(other effect.Effect) bool {
		return other.Command == e.Command && other.Relative == e.Relative && j.workdir(other.Path.Real) != ""
	})
}

// openPermission judges a call's wish to have a further place writable.
func (j *judge) openPermission(e *effect.Effect) Decision {
	switch {
	case j.Mode == tool.ModePlan:
		return decided(Deny, "Mode plan refuses %s until the plan is approved.", j.describe(e))
	case !j.confines(j.Request), j.isWritable(e.Path.Real), j.inTemp(e.Path.Real):
		return allowed("The command can change it anyway.")
	case j.permissions.BlockWritesOutsideWorkingDirectories:
		return decided(Deny, "The setting blockWritesOutsideWorkingDirectories refuses %s.", j.describe(e))
	case !j.sandbox.AllowUnsandboxedCommands:
		return decided(Deny, "The setting sandbox.allowUnsandboxedCommands is false, so no answer opens the sandbox: leave out allowWrite.")
	}
	// A rule on all in a folder does not name the folder.
	inside := fspath.Path{Given: e.Path.Given + "/\x00", Real: e.Path.Real + "/\x00"}
	if r := j.editRule(inside); r != nil {
		return r.decision()
	}
	if r := j.editRule(e.Path); r != nil && !isDir(e.Path.Real) {
		return r.decision()
	}
	return j.noRule(e)
}

// isOpened reports whether a running command may change a path that the sandbox keeps read-only.
func (j *judge) isOpened(path fspath.Path) bool {
	if j.permissions.BlockWritesOutsideWorkingDirectories {
		return false
	}
	mayOpen := j.Approved && j.sandbox.AllowUnsandboxedCommands
	return j.editRule(path) != nil || slices.ContainsFunc(j.Effects, func(own effect.Effect) bool {
		isGiven := own.Kind == effect.Open || own.Kind == effect.Write && own.How != effect.Watched && mayOpen
		if !isGiven || own.Path.Real == "" || j.isLikelyInside(&own) {
			return false
		}
		isOnTheWay := fspath.Within(path.Real, own.Path.Real) && !isDir(path.Real)
		return fspath.Within(own.Path.Real, path.Real) || isOnTheWay || isScratchFor(own.Path.Real, path.Real)
	})
}

// opened lists the folders that the call has had made writable.
func (j *judge) opened() (dirs []string) {
	for _, e := range j.Effects {
		if e.Kind == effect.Open && isDir(e.Path.Real) {
			dirs = append(dirs, e.Path.Real)
		}
	}
	return dirs
}

// isScratchFor reports whether name looks like the file by way of which a program saves another: FILE.lock, .FILE.tmp or sed's own.
func isScratchFor(file, name string) bool {
	base := filepath.Base(name)
	isSeds := strings.HasPrefix(base, "sed") && len(base) == len("sedXXXXXX")
	isNamedAfter := strings.HasPrefix(strings.TrimPrefix(base, "."), strings.TrimPrefix(filepath.Base(file), ".")+".")
	if filepath.Dir(file) != filepath.Dir(name) || !isSeds && !isNamedAfter {
		return false
	}
	info, err := os.Lstat(name)
	return err != nil || time.Since(info.ModTime()) < time.Minute
}
