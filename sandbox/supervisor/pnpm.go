package supervisor

import (
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/tool/effect"
)

// pnpm ties a node_modules to the path of one store, so a command has to use the same one as the host.

// answerProbe answers the steps of pnpm's test that its store is on the project's disk: it makes a folder beside the store,
// links a file of the project into that, and removes both. If the test failed, it would choose another store.
func (s *Supervisor) answerProbe(call *seccomp.FileCall, e *fspath.Entry) (verdict seccomp.Verdict, isProbe bool) {
	isFolder := func(path string) bool {
		return strings.HasPrefix(filepath.Base(path), "_tmp_") && filepath.Dir(path) == filepath.Dir(s.layout.PnpmStore())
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

// openPnpmStore asks for the real store, where no layer covers it. A plain refusal would have pnpm retry for over a minute.
func (s *Supervisor) openPnpmStore() error {
	if s.hasPnpmStore {
		return nil
	}
	store := s.layout.PnpmStore()
	err := s.Seek(effect.Effect{Kind: effect.Open, Path: fspath.Path{Given: store, Real: store}, Tree: true}, "Change pnpm's store, "+store)
	s.hasPnpmStore = err == nil
	return err
}
