package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/undo"
)

const maxConfigSize = 4 << 20

// Repositories are the git folders that a conversation's commands have made. The zero value is ready, and safe for concurrent use.
type Repositories struct {
	made sync.Map // path to bool
}

// gitFolders is what the supervisor has learnt of repositories during one command.
type gitFolders struct {
	// nested holds the tops of the clones and worktrees inside a working directory that have been seen, since their .git may be removed first.
	nested map[string]bool
	// pointers are the files that the command has made to tell git where a repository is.
	pointers []string
}

func isGitConfig(path string) bool {
	name := filepath.Base(path)
	return (name == "config" || name == "config.worktree") && gitrepo.IsControl(path)
}

// guardOf says what, beyond its name, makes a change one to ask about.
func (s *Supervisor) guardOf(call *seccomp.FileCall, e *fspath.Entry) effect.Guarded {
	isPointer := filepath.Base(e.Path) == ".git" || filepath.Base(e.Path) == "commondir" && gitrepo.IsControl(e.Path)
	isControl := isPointer || gitrepo.IsControl(e.Path)
	masked := s.layout.Access(e.Path) == Masked
	switch {
	case call.Operation == seccomp.Touch:
		return effect.NotGuarded
	case call.Operation == seccomp.Remove && s.inNestedRepository(e.Path):
		return effect.NotGuarded
	case isControl && s.setsUpRepository(call, e, isPointer):
		return effect.NotGuarded
	case isControl && (!e.Info.Mode.IsDir() || call.Operation != seccomp.Chmod):
		return effect.GitControl
	case masked, s.carriesProtected(call, e):
		return effect.Protected
	}
	return effect.ByName
}

// setsUpRepository reports whether a change to one of git's controls is part of making a repository or a worktree, and runs nothing.
func (s *Supervisor) setsUpRepository(call *seccomp.FileCall, e *fspath.Entry, isPointer bool) bool {
	writes := call.Operation == seccomp.Write || call.Operation == seccomp.Make
	switch {
	case call.MakesFolder && !strings.Contains(e.Path, "/hooks/"):
		return true
	case call.Operation == seccomp.Chmod && isGitConfig(e.Path):
		return true // git init tries whether the disk keeps modes
	case strings.HasSuffix(e.Path, ".sample"):
		return call.Operation != seccomp.Move && call.Operation != seccomp.Exchange
	case isPointer && writes && (!e.Info.Exists || slices.Contains(s.git.pointers, e.Path)):
		// Where it points is not known until it has been written.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.git.pointers = append(s.git.pointers, e.Path)
		return true
	}
	return false
}

// inNestedRepository reports whether path belongs to a clone or a worktree inside a working directory. Removing one plants nothing.
func (s *Supervisor) inNestedRepository(path string) bool {
	if inner, ok := gitrepo.Inside(path); ok && (strings.HasPrefix(inner, "worktrees/") || strings.HasPrefix(inner, "modules/")) {
		return true
	}
	if s.git.nested == nil {
		s.git.nested = map[string]bool{}
	}
	for dir := filepath.Dir(path); s.layout.Records(filepath.Dir(dir)); dir = filepath.Dir(dir) {
		isNested, known := s.git.nested[dir]
		if !known {
			info, _ := fspath.Lstat(filepath.Join(dir, ".git"))
			isNested = info.Exists
			s.git.nested[dir] = isNested
		}
		if isNested {
			return true
		}
	}
	return false
}

// carriesProtected reports whether a move would bring protected files, which no rule has seen made, to where other programs run them.
func (s *Supervisor) carriesProtected(call *seccomp.FileCall, e *fspath.Entry) bool {
	if e != call.To || call.Operation == seccomp.Link || !call.Entry.Info.Mode.IsDir() {
		return false
	}
	wasWatched := s.layout.Records(call.Entry.Path) && !effect.InPackages(call.Entry.Path)
	if wasWatched || effect.InPackages(e.Path+"/") {
		return false
	}
	found := false
	_ = filepath.WalkDir(call.Entry.Path, func(path string, entry os.DirEntry, _ error) error {
		arrives := e.Path + path[len(call.Entry.Path):]
		change := watchedWrite(arrives, effect.ByName)
		if entry != nil && entry.Name() == ".git" || s.options.Guard.Check(change) != nil {
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

// CheckPointers judges the files that the command made to tell git where a repository is. Call it once the command has exited.
// Those of a worktree or a submodule lead into a .git folder, which is guarded. Any other could lead to a config of the command's own.
func (s *Supervisor) CheckPointers() {
	s.mu.Lock()
	pointers := slices.Clone(s.git.pointers)
	s.mu.Unlock()
	for _, path := range pointers {
		target, exists := gitrepo.PointerTarget(path)
		if _, inGit := gitrepo.Inside(target + "/"); !exists || inGit && s.layout.Records(target) {
			continue
		}
		change := watchedWrite(path, effect.GitControl)
		if err := s.Seek(change, fmt.Sprintf("Keep %s, which has git take its config and hooks from %s", path, target)); err != nil {
			s.stop(err)
			return
		}
	}
}

// replaceGitConfig handles the rename with which git saves a config. It asks only about settings that run a program or
// say where code goes. It writes the text that it has judged, and in place, so that the file stays read-only to commands.
func (s *Supervisor) replaceGitConfig(call *seccomp.FileCall) seccomp.Verdict {
	text, err := readAll(call.Entry)
	if err != nil {
		return seccomp.Refuse
	}
	change := watchedWrite(call.To.Path, effect.NotGuarded)
	what := "Change " + call.To.Path
	if settings := s.weightySettings(call.To, text); settings != nil {
		change.Guarded, change.Name = effect.GitControl, strings.Join(settings, "\n")
		what = "Set in " + call.To.Path + ":\n" + change.Name
	}
	if s.options.Guard.Check(change) != nil {
		err = s.Seek(change, what)
	}
	if err == nil {
		err = s.keep(func(r *undo.Recording) error { return errors.Join(r.WillWrite(call.To), r.WillRemove(call.Entry)) })
	}
	if err != nil {
		return s.refuse(call, err)
	}
	if writeInPlace(call.To, text, call.Entry.Info.Mode) != nil || os.Remove(call.Entry.Name()) != nil {
		return seccomp.Refuse
	}
	return seccomp.Done
}

// weightySettings lists, as name = value, the changes from a config file to a new text that need a person's yes.
func (s *Supervisor) weightySettings(config *fspath.Entry, text []byte) (settings []string) {
	gitDir := filepath.Dir(config.Path)
	var old gitrepo.Config
	if config.Info.Exists {
		oldText, _ := readAll(config)
		old, _ = gitrepo.ParseConfig(string(oldText)) // what cannot be read counts as new
	} else if filepath.Base(config.Path) == "config" {
		s.options.Repositories.made.Store(gitDir, true)
	}
	_, isMade := s.options.Repositories.made.Load(gitDir)
	// The remotes of a working directory's own repository are the project's, which later fetches go to unasked.
	isOwn := isMade && s.layout.Records(filepath.Dir(filepath.Dir(gitDir)))
	next, err := gitrepo.ParseConfig(string(text))
	if err != nil {
		return []string{"a text that cannot be read: " + err.Error()}
	}
	for _, entry := range next {
		power := entry.Power()
		// A clone is made with its URL, and a submodule's comes from .gitmodules, which is protected.
		isSubmodulesTree := entry.Name() == "core.worktree" && strings.Contains(gitDir, "/modules/")
		mayDirect := isOwn || entry.Section == "submodule" || isSubmodulesTree
		needsApproval := power == gitrepo.Runs || (power == gitrepo.Directs && !mayDirect)
		if needsApproval && !slices.Contains(old, entry) {
			settings = append(settings, entry.Name()+" = "+entry.Value)
		}
	}
	// Unsetting hooksPath switches the hooks off, and others on.
	if hooks := old.Get("core.hookspath"); hooks != "" && next.Get("core.hookspath") == "" {
		settings = append(settings, "core.hookspath, which was "+hooks+", is unset")
	}
	return settings
}

func readAll(e *fspath.Entry) ([]byte, error) {
	if !e.Info.Mode.IsRegular() || e.Info.Size > maxConfigSize {
		return nil, os.ErrInvalid
	}
	file, err := e.Open(os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxConfigSize))
}

// writeInPlace pads a shorter text while it is written, so that a reader never finds the end of the old one after it.
func writeInPlace(e *fspath.Entry, text []byte, mode os.FileMode) error {
	file, err := e.Open(os.O_WRONLY|os.O_CREATE, mode.Perm())
	if err != nil {
		return err
	}
	_, err = file.Write(append(slices.Clip(text), bytes.Repeat([]byte("\n"), max(0, int(e.Info.Size)-len(text)))...))
	return errors.Join(err, file.Truncate(int64(len(text))), file.Close())
}
