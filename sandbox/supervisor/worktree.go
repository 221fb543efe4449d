package supervisor

import (
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/tool/effect"
)

// The project's repository can have files outside the working directories: above a workspace that is a subfolder, or in another worktree.
// Git can change that repository's index and refs, so if it were merely refused those files, it would stop halfway.

// otherWorkTree returns the top of the project's work tree that holds e, if it is git that makes the call, and otherwise "".
func (s *Supervisor) otherWorkTree(call *seccomp.FileCall, e *fspath.Entry) string {
	argv := s.programs.running[call.Thread]
	if argv == nil {
		return ""
	}
	if name := filepath.Base(argv[0]); name != "git" && !strings.HasPrefix(name, "git-") {
		return ""
	}
	repo, found := gitrepo.Find(filepath.Dir(e.Path))
	if !found || !s.layout.Records(repo.CommonDir) {
		return ""
	}
	return repo.Top
}

// openWorkTree asks for such a work tree, if the call is about to change one.
func (s *Supervisor) openWorkTree(call *seccomp.FileCall, e *fspath.Entry) error {
	top := s.otherWorkTree(call, e)
	if top == "" {
		return nil
	}
	open := effect.Effect{Kind: effect.Open, Path: fspath.Path{Given: top, Real: top}, Tree: true}
	return s.Seek(open, "Change files in the git work tree "+top+", starting with "+e.Path)
}
