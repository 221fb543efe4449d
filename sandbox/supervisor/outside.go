package supervisor

import (
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file deals with changes outside the working directories.

// claim notes that a name in /tmp is about to become the project's.
func (s *Supervisor) claim(e *fspath.Entry) error {
	if s.layout.Access(e.Path) != Shared {
		return nil
	}
	return s.layout.TempClaims().Claim(e.Path)
}

// isOpened reports whether a person, or a rule of theirs, has let the command change a path outside its writable places.
func (s *Supervisor) isOpened(e *fspath.Entry) bool {
	return s.options.Guard.Check(watchedWrite(e.Path, effect.Outside)) == nil
}

// refuseOutside fails the call, and lets the command go on: programs try many such writes, and do without.
func (s *Supervisor) refuseOutside(call *seccomp.FileCall, e *fspath.Entry) seccomp.Verdict {
	if !call.MayOnlyRead {
		s.keepLatest(&s.met.Writes, e.Path)
	}
	if s.layout.TempClaims() != "" && sharedtmp.Holds(e.Path) {
		return seccomp.Refuse
	}
	return seccomp.Continue // to the kernel, which refuses it
}
