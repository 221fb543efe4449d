package cmdline

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// maxWalk is how many entries one walk looks at.
const maxWalk = 200_000

// Selects reports whether a walk, which may be nil, takes in a path made of these names.
func Selects(w *effect.Walk, names []string) bool {
	return w == nil || w.Only == nil || slices.ContainsFunc(names, func(name string) bool { return anyMatch(w.Only, name) })
}

func anyMatch(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, err := path.Match(pattern, name)
		return ok || err != nil
	})
}

// FollowsLinks reports whether a recursive command opens the targets of the links that it meets.
func FollowsLinks(e *effect.Effect) bool {
	return e.Tree && e.Walk != nil && e.Walk.FollowLinks
}

// Walk shows visit each file that a recursive command would touch, and the target of each link
// that it would follow. It reports whether it saw them all, and how many entries it looked at.
func Walk(e *effect.Effect, visit func(name string) bool) (complete bool, seen int) {
	w := walker{visit: visit, followed: map[followedLink]bool{}}
	if e.Walk != nil {
		w.Walk = *e.Walk
	}
	for dir := e.Path.Real; w.SkipHidden && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		w.shown = append(w.shown, unignored(dir)...)
	}
	w.todo = []folder{{path: e.Path.Real, selected: w.Only == nil || anyMatch(w.Only, filepath.Base(e.Path.Given))}}
	for len(w.todo) > 0 {
		next := w.todo[0]
		w.todo = w.todo[1:]
		if !w.visitFolder(next) {
			return false, w.seen
		}
	}
	return true, w.seen
}

// walker is one walk. Its visit methods report whether to go on.
type walker struct {
	effect.Walk
	visit func(name string) bool

	todo     []folder
	followed map[followedLink]bool
	// shown has patterns for the hidden names that ignore files bring back. It may hold more than applies to an entry, which only widens the walk.
	shown []string
	seen  int
}

type folder struct {
	// path is the real one.
	path string
	// selected is set if the folder, or one above it, matches the walk's Only.
	selected bool
}

type followedLink struct {
	target   string
	selected bool
}

// visitFile shows a file's name and, if that is a link which the command opens, its target.
func (w *walker) visitFile(name, opened string) bool {
	return w.visit(name) && (opened == name || w.visit(opened))
}

func (w *walker) visitFolder(dir folder) bool {
	entries, _ := os.ReadDir(dir.path) // what cannot be listed, the command cannot list either
	w.seen += len(entries)
	if w.seen > maxWalk {
		return false
	}
	isIgnoreFile := func(entry fs.DirEntry) bool { return listed(ignoreFiles, entry.Name()) }
	if w.SkipHidden && slices.ContainsFunc(entries, isIgnoreFile) {
		w.shown = append(w.shown, unignored(dir.path)...)
		w.SkipHidden = len(w.shown) <= 10*maxPatterns
	}
	for _, entry := range entries {
		if !w.visitEntry(dir, entry) {
			return false
		}
	}
	return true
}

func (w *walker) visitEntry(dir folder, entry fs.DirEntry) bool {
	name := filepath.Join(dir.path, entry.Name())
	selected := dir.selected || anyMatch(w.Only, entry.Name())
	opened, descend := name, entry.IsDir()
	if w.FollowLinks && entry.Type() == fs.ModeSymlink {
		opened = target(name)
		info, err := os.Stat(opened)
		leadsToFolder := err == nil && info.IsDir()
		descend = leadsToFolder && !w.followed[followedLink{opened, selected}]
	}
	if w.skips(entry.Name(), descend) {
		return true
	}
	if selected && !entry.IsDir() && !w.visitFile(name, opened) {
		return false
	}
	if descend {
		if opened != name {
			w.followed[followedLink{opened, selected}] = true
		}
		w.todo = append(w.todo, folder{opened, selected})
	}
	return true
}

func (w *walker) skips(name string, isFolder bool) bool {
	switch {
	case w.SkipHidden && name[0] == '.' && !anyMatch(w.shown, name):
		return true
	case isFolder:
		return anyMatch(w.SkipDirs, name)
	}
	return anyMatch(w.SkipFiles, name)
}

// ignoreFiles are those whose !patterns make rg search a hidden file.
const ignoreFiles = ".gitignore .ignore .rgignore"

// unignored returns patterns for at least the names that a folder's ignore files bring back.
func unignored(dir string) (patterns []string) {
	const maxSize = 1 << 20
	for file := range strings.FieldsSeq(ignoreFiles) {
		file = filepath.Join(dir, file)
		info, err := os.Stat(file)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() > maxSize {
			return []string{"*"}
		}
		text, _ := os.ReadFile(file) // what cannot be read brings nothing back
		for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
			if pattern, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
				// From a class or a brace on, anything is taken to match.
				name := path.Base(pattern)
				if i := strings.IndexAny(name, `[{\`); i >= 0 {
					name = name[:i] + "*"
				}
				patterns = append(patterns, name)
			}
		}
	}
	return patterns
}

func target(name string) string {
	if resolved, err := fspath.Resolve("", "", name); err == nil {
		return resolved.Real
	}
	return name
}
