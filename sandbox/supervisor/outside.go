package supervisor

import (
	"path/filepath"
	"strings"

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

// answerProbe answers the steps of pnpm's test that its store is on the project's disk: it makes a folder beside the store,
// links a file of the project into that, and removes both. If the test failed, it would want another store than on the host.
func (s *Supervisor) answerProbe(call *seccomp.FileCall, e *fspath.Entry) (verdict seccomp.Verdict, isProbe bool) {
	isFolder := func(path string) bool {
		return strings.HasPrefix(filepath.Base(path), "_tmp_") && s.layout.IsProbed(filepath.Dir(path))
	}
	switch {
	case (call.MakesFolder || call.Operation == seccomp.Remove) && isFolder(e.Path):
		return seccomp.Perform, true
	case call.Operation == seccomp.Link && call.Entry != nil && isFolder(filepath.Dir(e.Path)):
		// No link is made, since a second name would lead round the file's mounts.
		if folder, err := fspath.Lstat(filepath.Dir(e.Path)); err == nil && folder.Device == call.Entry.Info.Device {
			return seccomp.Done, true
		}
	}
	return seccomp.Refuse, false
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
