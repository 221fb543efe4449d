package undo

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/termtext"
)

// Report is what a command's result says of its change.
type Report struct {
	// ID is "" if nothing changed.
	ID        string
	workspace string
	// removed and overwritten are files that were there before, other than build output. lost have no copy.
	removed, overwritten, lost []string
	unrecorded                 int
}

func (r *Recording) report() Report {
	report := Report{workspace: r.header.Workspace, unrecorded: r.unrecorded}
	if r.summary.Steps > 0 {
		report.ID = r.header.ID
	}
	refilled := refilledByMoves(r.steps)
	for _, s := range r.steps {
		path := string(s.Path)
		if s.after == nil || s.Action != replaces || s.Own || s.Kept == earlier {
			continue
		}
		inner, inGit := gitrepo.Inside(path)
		switch {
		case s.Kept == lost:
			report.lost = append(report.lost, path)
		case s.Built, s.Before.Kind != regular && s.Before.Kind != symlink:
		case inGit:
			// Git's own files change all the time. It is news when the repository goes.
			if inner == "HEAD" && s.after.Kind == absent {
				report.removed = append(report.removed, filepath.Dir(path))
			}
		case s.after.Open && s.after.Inode == s.Before.Inode && s.after.looksLike(s.Before): // it has only been opened
		case databaseOf(path) != path:
			if strings.HasSuffix(path, logSuffix) && s.after.Kind == regular {
				report.overwritten = append(report.overwritten, databaseOf(path))
			}
		case refilled[s]:
			report.overwritten = append(report.overwritten, path)
		case s.after.Kind == absent:
			report.removed = append(report.removed, path)
		case !r.keepsContent(s):
			report.overwritten = append(report.overwritten, path)
		}
	}
	return report
}

// refilledByMoves returns the steps that took a file away from a name which a move then gave to another.
func refilledByMoves(steps []*step) map[*step]bool {
	refilled, emptied := map[*step]bool{}, map[Name]*step{}
	for _, s := range steps {
		switch {
		case s.after == nil:
		case s.Action == replaces && s.after.Kind == absent:
			emptied[s.Path] = s
		case s.Action == moves && emptied[s.To] != nil:
			refilled[emptied[s.To]] = true
		}
	}
	return refilled
}

// keepsContent reports whether the file still starts with all that it held, as after an append, a touch or a formatter with nothing to do.
func (r *Recording) keepsContent(s *step) bool {
	sameFile := s.after.Inode == s.Before.Inode
	mayBeSame := s.after.Size == s.Before.Size || sameFile && s.after.Size > s.Before.Size && s.Before.Size > 0
	if s.Before.Kind != regular || s.after.Kind != regular || !mayBeSame || s.Before.Size > maxCompared {
		return false
	}
	path := string(s.Path)
	now := &node{onDisk: path}
	start := &node{open: func() (io.ReadCloser, error) { return now.openStart(s.Before.Size) }}
	return start.hash(path) == keptNode(r.journalFile, s).hash(path)
}

// String is one short line, or "" if there is no news.
func (r Report) String() string {
	var parts []string
	if r.removed != nil {
		parts = append(parts, "removed "+r.list(r.removed))
	}
	if r.overwritten != nil {
		parts = append(parts, "overwrote "+r.list(r.overwritten))
	}
	var text string
	if parts != nil {
		text = fmt.Sprintf("This %s. Undo can take it back (change %s).", strings.Join(parts, ", and "), r.ID)
	}
	if r.lost != nil {
		text += " Not kept, so it cannot be undone: " + r.list(r.lost) + "."
	}
	if r.unrecorded > 0 {
		text += " Not kept, since the store could not be written: " + files(r.unrecorded) + "."
	}
	return strings.TrimSpace(text)
}

// list names a few files, and counts many by the folders at the top of the workspace.
func (r Report) list(paths []string) string {
	const mostNames, mostFolders = 4, 3
	paths = sortedSet(paths)
	if len(paths) <= mostNames {
		return termtext.Line(nameSome(r.workspace, paths), 300)
	}
	counts := map[string]int{}
	for _, path := range paths {
		counts[r.folderOf(path)]++
	}
	folders := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	if len(folders) == 1 {
		return files(len(paths)) + " in " + termtext.Line(r.commonFolder(paths), 80)
	}
	var parts []string
	rest := len(paths)
	for _, dir := range folders[:min(len(folders), mostFolders)] {
		parts = append(parts, fmt.Sprintf("%d in %s", counts[dir], termtext.Line(dir, 80)))
		rest -= counts[dir]
	}
	if rest > 0 {
		parts = append(parts, fmt.Sprintf("%d elsewhere", rest))
	}
	return fmt.Sprintf("%s (%s)", files(len(paths)), strings.Join(parts, ", "))
}

// commonFolder is the deepest that holds all of some sorted paths.
func (r Report) commonFolder(paths []string) string {
	dir := filepath.Dir(paths[0])
	for !fspath.Within(dir, paths[len(paths)-1]) {
		dir = filepath.Dir(dir)
	}
	return filepath.ToSlash(relative(r.workspace, dir)) + "/"
}

func (r Report) folderOf(path string) string {
	name := relative(r.workspace, path)
	if filepath.IsAbs(name) {
		return filepath.Dir(name) + "/"
	}
	if top, _, nested := strings.Cut(filepath.ToSlash(name), "/"); nested {
		return top + "/"
	}
	return "./"
}
