package sandbox

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/watch"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/share"
)

// maxMasks bounds the entries that patterns restrict. Each costs every command a mount, and the kernel allows 100,000.
const maxMasks = 20_000

// survey keeps track of the entries that a profile's patterns, or git, restrict.
type survey struct {
	profile *confine.Profile
	watcher *share.Watcher
	// fixed are the places that no change on disk moves, and gitDirs the git folders among them.
	fixed   []place
	gitDirs []string

	// patterns are set where the sandbox matches them itself. The survey then walks only once, for git's sake.
	patterns []confine.Pattern

	found map[string]use // nil until the first refresh
	// ownRepos are git folders that commands made. Guarding those would only
	// break "git init" followed by "git config": their maker could write anything.
	ownRepos map[string]bool
	// Until they are reported: new protected entries, new repositories, and what was moved aside.
	appeared, repos, moved []string
	// toldOfWatches is set once a result has said that the watches have run out.
	toldOfWatches bool
}

// newSurvey starts a survey for a profile, closing the one before.
func newSurvey(profile *confine.Profile, previous *survey) *survey {
	s := &survey{profile: profile, ownRepos: map[string]bool{}}
	if previous != nil {
		previous.watcher.Close()
		s.ownRepos, s.toldOfWatches = previous.ownRepos, previous.toldOfWatches
	}
	add := func(paths []string, use use, rank rank) {
		for _, path := range paths {
			s.fixed = append(s.fixed, place{Path: path, Use: use, rank: rank})
		}
	}
	for _, dir := range profile.Workdirs {
		if repo, ok := gitrepo.Find(dir); ok && (profile.Isolation == nil || insideAny(profile.Workdirs, repo.CommonDir)) {
			s.gitDirs = append(s.gitDirs, repo.CommonDir)
		}
	}
	add(slices.Concat(profile.Workdirs, s.gitDirs), writable, workdir)
	if profile.Isolation != nil {
		add(profile.Writable, writable, workdir) // all else is hidden
	} else {
		add(profile.Writable, writable, plain)
	}
	add(profile.ReadOnly, readOnly, plain)
	add(profile.Hidden, hidden, plain)
	add(profile.Readable, revealed, plain)
	options := share.WatchOptions{Rationed: profile.Isolation != nil, Descend: s.descend, Matters: s.matters}
	// The shared watcher leaves out most of what is in a git folder.
	isInGit := func(path string) bool { return strings.Contains(path, "/.git/") }
	if !slices.ContainsFunc(slices.Concat(profile.Workdirs, profile.Readable), isInGit) {
		options.Dialer = share.Dialer{StateDir: profile.StateDir, Start: share.Spawn}
	}
	s.watcher = share.NewWatcher(slices.Concat(profile.Workdirs, profile.MaskRoots, s.gitDirs), options)
	return s
}

// matters returns a test that passes at least the names of those files in a folder that classify restricts.
func (s *survey) matters(dir string) func(name string) bool {
	anyFile := dir + "/\x00"
	_, isInGit := s.inGitDir(anyFile)
	if isInGit || s.profile.MayMask == nil || s.mask(anyFile, false) != confine.Open {
		return func(string) bool { return true }
	}
	return s.mayRestrict
}

func (s *survey) mayRestrict(name string) bool { return name == ".git" || s.profile.MayMask(name) }

// leaveToPatterns spares each command a walk, if the profile's patterns say all that its mask does.
func (s *survey) leaveToPatterns() {
	if s.profile.Patterns == nil {
		return
	}
	patterns, isWhole := s.profile.Patterns()
	if !isWhole {
		return
	}
	s.patterns = patterns
	for _, dir := range s.gitDirs {
		for _, name := range []string{"config", "config.worktree", "commondir", "hooks"} {
			s.fixed = append(s.fixed, place{Path: filepath.Join(dir, name), Use: readOnly})
		}
	}
}

func (s *survey) checkSize() error {
	if len(s.found) <= maxMasks {
		return nil
	}
	byName := map[string]int{}
	for path := range s.found {
		byName["*"+filepath.Ext(path)]++
	}
	most := slices.MaxFunc(slices.Sorted(maps.Keys(byName)), func(a, b string) int { return byName[a] - byName[b] })
	return fmt.Errorf("%d files are denied or protected one by one (%d of them %s), and it can mask %d. "+
		"A person can deny their folders instead, as in Read(data/**), which takes one mask for each", len(s.found), byName[most], most, maxMasks)
}

func (s *survey) places() []place {
	places := slices.Concat(s.fixed, s.namedControls())
	for path, use := range s.found {
		if use == hidden || !s.controlsGit(path) || !s.ownRepos[gitOwner(path)] {
			places = append(places, place{Path: path, Use: use})
		}
	}
	return places
}

// namedControls are the hooks and included files that git's config names now. A command or the person may have just changed it.
func (s *survey) namedControls() (places []place) {
	if s.profile.Isolation != nil {
		return nil // there git never runs outside the sandbox
	}
	home, _ := os.UserHomeDir() // with none, a path from ~ leads nowhere
	for _, dir := range s.profile.Workdirs {
		repo, found := gitrepo.Find(dir)
		if !found {
			continue
		}
		for _, path := range repo.NamedControls(home) {
			places = append(places, place{Path: path, Use: readOnly})
		}
	}
	return places
}

func (s *survey) mask(path string, isDir bool) confine.Access {
	if s.profile.Mask == nil || !insideAny(s.profile.Workdirs, path) && !insideAny(s.profile.MaskRoots, path) {
		return confine.Open
	}
	return s.profile.Mask(path, isDir)
}

func (s *survey) descend(dir string) bool {
	if holdsAny(dir, s.profile.Workdirs) || holdsAny(dir, s.profile.Readable) {
		return true
	}
	if inner, ok := s.inGitDir(dir); ok && !gitrepo.MayHoldControls(inner) {
		return false
	}
	return dir != "/proc" && dir != "/sys" && !slices.Contains(s.profile.Hidden, dir) && s.mask(dir, true) != confine.Hidden
}

// inGitDir returns the part of path that is inside a git folder.
func (s *survey) inGitDir(path string) (inner string, ok bool) {
	if i := strings.LastIndex(path, "/.git/"); i >= 0 {
		return path[i+len("/.git/"):], true
	}
	for _, dir := range s.gitDirs {
		if dir != path && fspath.Within(dir, path) {
			return path[len(dir)+1:], true
		}
	}
	return "", false
}

func (s *survey) controlsGit(path string) bool {
	if s.profile.Isolation != nil {
		return false // there git never runs outside the sandbox
	}
	inner, ok := s.inGitDir(path)
	return ok && gitrepo.IsControlName(inner) || strings.HasSuffix(path, "/.git")
}

func (s *survey) classify(e watch.Entry) (use, bool) {
	isDir := e.Type.IsDir()
	access := s.mask(e.Path, isDir)
	if e.Type == fs.ModeSymlink {
		access = max(access, s.mask(e.Path, true))
	}
	switch {
	// A command could open up a folder that cannot be listed now, with denied files in it.
	case access == confine.Hidden, e.Unlisted:
		return hidden, true
	case access == confine.ReadOnly:
		return readOnly, slices.Contains(s.profile.Workdirs, e.Path) || s.mask(filepath.Dir(e.Path), true) != confine.ReadOnly
	case isDir && filepath.Base(e.Path) != "hooks":
		return 0, false
	}
	return readOnly, s.controlsGit(e.Path)
}

// refresh catches up with the disk. afterCommand says that a command is the likely author of what is new.
func (s *survey) refresh(afterCommand bool) {
	if s.patterns != nil && s.found != nil {
		return
	}
	before := s.found
	changed := false
	visit := func(e watch.Entry) {
		if !changed {
			s.found, changed = maps.Clone(before), true
		}
		delete(s.found, e.Path)
		if !e.Gone {
			if use, restricted := s.classify(e); restricted {
				s.found[e.Path] = use
			}
		} else if e.Type.IsDir() {
			maps.DeleteFunc(s.found, func(path string, _ use) bool { return fspath.Within(e.Path, path) })
		}
	}
	if !s.watcher.Drain(visit) {
		s.found, changed = map[string]use{}, true
		s.watcher.Scan(visit)
	}
	if !changed {
		return
	}
	hadControls := sync.OnceValue(func() map[string]bool { return owners(before) })
	for path, use := range s.found {
		if _, known := before[path]; !known && use == readOnly {
			s.noteNew(path, hadControls(), afterCommand)
		}
	}
	if len(s.ownRepos) > 0 {
		hasControls := owners(s.found)
		maps.DeleteFunc(s.ownRepos, func(owner string, _ bool) bool { return !hasControls[owner] })
	}
}

func (s *survey) noteNew(path string, hadControls map[string]bool, afterCommand bool) {
	if !s.controlsGit(path) {
		if afterCommand {
			s.appeared = append(s.appeared, path)
		}
		return
	}
	owner, name := gitOwner(path), filepath.Base(path)
	switch {
	case s.ownRepos[owner]:
	case afterCommand && !hadControls[owner]:
		s.ownRepos[owner] = true
		if filepath.Base(owner) == ".git" {
			s.repos = append(s.repos, filepath.Dir(owner))
		}
	case name == "commondir" && filepath.Base(filepath.Dir(owner)) != "worktrees":
		// It would have git take its config from elsewhere. Git makes none here, and no mount can keep a name from being made.
		aside := path + ".blocked-" + rand.Text()[:6]
		if os.Rename(path, aside) == nil {
			delete(s.found, path)
			s.moved = append(s.moved, aside)
		} else {
			s.appeared = append(s.appeared, path)
		}
	case afterCommand:
		s.appeared = append(s.appeared, path) // the person may have made it
	}
}

func owners(found map[string]use) map[string]bool {
	all := map[string]bool{}
	for path := range found {
		all[gitOwner(path)] = true
	}
	return all
}

// takeNotes reports what has appeared. absent are the fixed read-only places that were missing at the command's start.
// If the command was watched, whatever it made has been asked about, and the rest is someone else's doing.
func (s *survey) takeNotes(absent []string, watched bool) (notes []string) {
	if watched {
		s.appeared, s.repos, absent = nil, nil, nil
		clear(s.ownRepos) // the supervisor lets their settings be changed
	}
	for _, path := range absent {
		if _, err := os.Lstat(path); err == nil && !insideAny(s.appeared, path) {
			s.appeared = append(s.appeared, path)
		}
	}
	note := func(format string, paths []string) {
		if len(paths) > 0 {
			notes = append(notes, fmt.Sprintf(format, nameSome(paths)))
		}
	}
	note("Protected, and new since this command started: %s. Other programs run what such files hold, so tell the person. From now on commands can only read them.", s.appeared)
	note("New git repository: %s. The sandbox did not guard its config and hooks, which git runs outside the sandbox too.", s.repos)
	note("The sandbox guards git's config and hooks, and moved aside %s.", s.moved)
	s.appeared, s.repos, s.moved = nil, nil, nil
	if s.watcher.Starved() && !s.toldOfWatches {
		s.toldOfWatches = true
		notes = append(notes, "There are too few inotify watches for this workspace, so each command waits while its files are listed. "+
			"Tell the person; `toolgate doctor` says which limit to raise.")
	}
	return notes
}

func nameSome(names []string) string {
	const most = 5
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
