package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/undo"
)

// File implements [seccomp.Handler].
func (s *Supervisor) File(call *seccomp.FileCall) seccomp.Verdict {
	if s.IsStopped() {
		return seccomp.Refuse
	}
	if call.Operation == seccomp.OpenTerminal {
		if s.layout.SharesHost() {
			return seccomp.Perform
		}
		return seccomp.Continue
	}
	if call.CopiesMask {
		s.note("The copy lacks " + call.Entry.Path + ", since the sandbox hides the original. Do without it.")
		return seccomp.Refuse
	}
	removesNothing := call.Operation == seccomp.Remove && !call.Entry.Info.Exists
	if removesNothing && s.layout.Access(call.Entry.Path) == Outside && s.isOpened(call.Entry) {
		return seccomp.Perform // the kernel would say "read-only", where programs expect "no such file"
	}
	changed := changedEntries(call)
	// needsHelp is set if the sandbox's mounts would fail a call that is allowed.
	needsHelp, isShared, recorded := false, false, 0
	for _, e := range changed {
		access := s.layout.Access(e.Path)
		if access == Outside {
			if verdict, isProbe := s.answerProbe(call, e); isProbe {
				return verdict
			}
		}
		switch {
		case access == Private:
			return seccomp.Continue // a rename to or from there fails in the kernel, and programs then copy
		case access == Hidden:
			return s.refuseHidden(call, e)
		case access == Masked:
			needsHelp = true
		case access == Writable:
			// A folder that a person has opened is a mount, which the command cannot remove by itself.
			needsHelp = needsHelp || call.Operation == seccomp.Remove && s.layout.Holds(e.Path) && s.isOpened(e)
		case access == Shared && s.layout.TempClaims().MayChange(e.Path):
			isShared = true
		case access != Closed && s.isOpened(e):
			needsHelp = true
		case access == Outside && fspath.Within(s.layout.PnpmStore(), e.Path):
			if err := s.openPnpmStore(); err != nil {
				return s.refuse(call, err)
			}
			needsHelp = true
		case access == Closed:
			return s.refuseOutside(call, e)
		default:
			if err := s.openWorkTree(call, e); err != nil {
				return s.refuse(call, err)
			}
			if !s.isOpened(e) {
				return s.refuseOutside(call, e)
			}
			needsHelp = true
		}
		if s.layout.Records(e.Path) {
			recorded++
		}
	}
	if recorded == 0 && !needsHelp && !isShared {
		return seccomp.Continue
	}
	if recorded > 0 && call.Operation == seccomp.Move && isGitConfig(call.To.Path) {
		return s.replaceGitConfig(call)
	}
	for _, e := range changed {
		if err := cmp.Or(s.permit(call, e), s.claim(e)); err != nil {
			return s.refuse(call, err)
		}
		needsHelp = needsHelp || takesName(call) && s.layout.Holds(e.Path)
	}
	if recorded > 0 {
		if err := s.keep(func(r *undo.Recording) error { return s.record(r, call) }); err != nil {
			return s.refuse(call, err)
		}
	}
	// The kernel renames nothing from one mount to another, though both be on one disk.
	mayCrossMounts := takesName(call) && len(changed) == 2 && recorded < 2
	if needsHelp || mayCrossMounts {
		return seccomp.Perform
	}
	return seccomp.Continue
}

// changedEntries returns the names that a call would change. It returns none if the call is bound to fail, or to do nothing.
func changedEntries(call *seccomp.FileCall) []*fspath.Entry {
	e := call.Entry
	switch call.Operation {
	case seccomp.Move, seccomp.Exchange:
		if call.Operation == seccomp.Move && isFullFolder(call.To) {
			return nil
		}
		return []*fspath.Entry{e, call.To}
	case seccomp.Remove:
		if !e.Info.Exists || isFullFolder(e) {
			return nil
		}
	case seccomp.Link, seccomp.Make:
		if call.To != nil {
			e = call.To
		}
		if e.Info.Exists {
			return nil
		}
	case seccomp.Chmod, seccomp.Touch:
		if !e.Info.Exists {
			return nil
		}
	}
	return []*fspath.Entry{e}
}

// isFullFolder reports whether e is a folder with something in it. Programs try to remove one just to learn that.
func isFullFolder(e *fspath.Entry) bool {
	if !e.Info.Mode.IsDir() {
		return false
	}
	dir, err := e.Open(os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

// takesName reports whether the call takes a name away from what has it.
func takesName(call *seccomp.FileCall) bool {
	return call.Operation == seccomp.Remove || call.Operation == seccomp.Move || call.Operation == seccomp.Exchange
}

// permit has the rules, and perhaps a person, judge the change to one name.
func (s *Supervisor) permit(call *seccomp.FileCall, e *fspath.Entry) error {
	if takesName(call) && e.Info.Mode.IsDir() && call.Operation != seccomp.Remove && s.layout.HidesUnder(e.Path) {
		return fmt.Errorf("%s holds a file that the sandbox hides, so it cannot be moved", e.Path)
	}
	change := watchedWrite(e.Path, effect.NotGuarded)
	if s.layout.Records(e.Path) {
		change.Guarded = s.guardOf(call, e)
	}
	if s.options.Guard.Check(change) == nil {
		return nil
	}
	if call.MayOnlyRead && s.options.Guard.Denies(change) {
		return errMayOnlyRead
	}
	return s.Seek(change, describe(call, e))
}

// errMayOnlyRead refuses to open a file for writing, and leaves the program to open it for reading instead.
var errMayOnlyRead = errors.New("it may only be read")

func describe(call *seccomp.FileCall, e *fspath.Entry) string {
	switch {
	case call.Operation == seccomp.Remove:
		return "Remove " + e.Path
	case call.Operation == seccomp.Move && e == call.Entry:
		return "Move " + e.Path + " to " + call.To.Path
	case !e.Info.Exists:
		return "Create " + e.Path
	}
	return "Change " + e.Path
}

// refuse fails the call. Unless the program is likely to do without, it stops the whole command.
func (s *Supervisor) refuse(call *seccomp.FileCall, err error) seccomp.Verdict {
	if errors.Is(err, errMayOnlyRead) {
		s.note("A rule keeps " + call.Entry.Path + " from being changed.")
	} else {
		s.stop(err)
	}
	return seccomp.Refuse
}

// refuseHidden is for a file that nothing opens up. In a working directory, a command that needs to change one cannot do its work.
func (s *Supervisor) refuseHidden(call *seccomp.FileCall, e *fspath.Entry) seccomp.Verdict {
	if !s.layout.Records(e.Path) || call.MayOnlyRead {
		return s.refuseOutside(call, e)
	}
	err := s.permit(call, e)
	if err == nil {
		err = fmt.Errorf("the sandbox hides %s, so it cannot be changed", e.Path)
	}
	return s.refuse(call, err)
}

func (s *Supervisor) keep(record func(*undo.Recording) error) error {
	return Keep(s.options.Recording, record, s.Seek)
}

// Keep records a step. If it cannot be kept, the command goes on only if seek gets leave to lose things.
func Keep(recording *undo.Recording, record func(*undo.Recording) error, seek func(e effect.Effect, what string) error) error {
	err := record(recording)
	notKept, ok := errors.AsType[*undo.NotKeptError](err)
	if !ok {
		return err
	}
	if err := seek(effect.Effect{Kind: effect.Lose}, notKept.Error()+".\nGo on, and lose what cannot be kept?"); err != nil {
		return fmt.Errorf("%w.\n%w", notKept, err)
	}
	recording.AcceptLoss()
	return record(recording)
}

func (s *Supervisor) record(r *undo.Recording, call *seccomp.FileCall) error {
	switch call.Operation {
	case seccomp.Write:
		return r.WillWrite(call.Entry)
	case seccomp.Append:
		return r.WillAppend(call.Entry)
	case seccomp.Make:
		return r.WillMake(call.Entry)
	case seccomp.Remove:
		return r.WillRemove(call.Entry)
	case seccomp.Chmod:
		return r.WillChmod(call.Entry)
	case seccomp.Touch:
		return r.WillTouch(call.Entry)
	case seccomp.Link:
		if call.Entry != nil && s.layout.Records(call.Entry.Path) {
			if err := r.WillLink(call.Entry); err != nil {
				return err
			}
		}
		return r.WillMake(call.To)
	case seccomp.Move, seccomp.Exchange:
		return s.recordMove(r, call)
	}
	return nil
}

func (s *Supervisor) recordMove(r *undo.Recording, call *seccomp.FileCall) error {
	if s.layout.Records(call.Entry.Path) && s.layout.Records(call.To.Path) {
		return r.WillMove(call.Entry, call.To, call.Operation == seccomp.Exchange)
	}
	// What crosses the edge could not be followed any further.
	if s.layout.Records(call.To.Path) {
		return r.WillWriteTree(call.To, call.Entry.Path)
	}
	return r.WillWriteTree(call.Entry, "")
}

func watchedWrite(path string, guarded effect.Guarded) effect.Effect {
	return effect.Effect{Kind: effect.Write, How: effect.Watched, Path: fspath.Path{Given: path, Real: path}, Guarded: guarded}
}
