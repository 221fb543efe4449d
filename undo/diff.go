package undo

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/toolgate/toolgate/internal/gitrepo"
)

// maxDiffed is the size up to which a file's lines are compared.
const maxDiffed = 2 << 20

// FileDiff is what changes did to one path.
type FileDiff struct {
	// Path is named from the workspace, if it is in it.
	Path string `json:"path"`
	// Text is a unified diff, or one line that says what happened.
	Text string `json:"diff"`
	// Built marks build output, and Git one of git's own files. Their content is not compared.
	Built bool `json:"build_output,omitempty"`
	Git   bool `json:"git,omitempty"`
}

// Diff shows what chosen changes did, file by file. all is the whole of [Store.List], through
// which it works back from the disk. paths, if any, limit it as they do a restore.
func Diff(all, chosen []Change, paths []string) ([]FileDiff, error) {
	d := differ{tree: newTree(), files: map[string]*versions{}, paths: paths}
	left := len(chosen)
	for _, change := range all {
		isChosen := slices.ContainsFunc(chosen, func(c Change) bool { return c.ID == change.ID })
		if left == 0 || change.Running || change.IsUndo() && !isChosen {
			continue
		}
		if isChosen {
			left--
		}
		steps, err := change.steps()
		if err != nil {
			return nil, err
		}
		d.workspace = change.Workspace
		for _, s := range slices.Backward(steps) {
			if !touches(s, change.restoredPaths) {
				d.stepBack(change.file, s, isChosen)
			}
		}
	}
	for path, file := range d.files {
		d.diffs = append(d.diffs, d.compare(path, file))
	}
	d.diffs = slices.DeleteFunc(d.diffs, func(diff FileDiff) bool { return diff.Text == "" })
	slices.SortStableFunc(d.diffs, func(a, b FileDiff) int { return strings.Compare(a.Path, b.Path) })
	return d.diffs, nil
}

type differ struct {
	workspace string
	paths     []string
	tree      *tree
	files     map[string]*versions
	diffs     []FileDiff
}

// versions are a path before the first chosen step on it, and after the last.
type versions struct {
	before, after node
	built         bool
	// stale is set if after also has what someone did later.
	stale bool
}

func (d *differ) stepBack(journalFile string, s *step, isChosen bool) {
	path := string(s.Path)
	n := d.tree.at(path)
	after := *n
	isAsLeft := s.isMove() || s.Action == chmods || n.matches(path, s.after)
	if s.splice != nil && (!isAsLeft || s.splice.apply(s, n) != nil) {
		s.Kept = lost
	}
	d.tree.reverse(journalFile, s)
	if !isChosen || d.paths != nil && !touches(s, d.paths) {
		return
	}
	if s.isMove() {
		from, to := relative(d.workspace, path), relative(d.workspace, string(s.To))
		_, inGit := gitrepo.Inside(path)
		d.diffs = append(d.diffs, FileDiff{Path: from, Text: fmt.Sprintf("Moved %s to %s\n", from, to), Git: inGit})
		return
	}
	if d.files[path] == nil {
		d.files[path] = &versions{after: after, built: s.Built, stale: !isAsLeft}
	}
	d.files[path].before = *n
}

func (d *differ) compare(path string, file *versions) FileDiff {
	name := filepath.ToSlash(relative(d.workspace, path))
	_, inGit := gitrepo.Inside(path)
	diff := FileDiff{Path: name, Built: file.built, Git: inGit}
	before, after := &file.before, &file.after
	verb := "Changed"
	switch {
	case before.Kind == absent && after.Kind == absent, before.Kind == folder && after.looksLike(before.state):
		return diff
	case before.Kind == absent:
		verb = "Made"
	case after.Kind == absent:
		verb = "Removed"
	}
	if inGit || file.built {
		diff.Text = fmt.Sprintf("%s %s\n", verb, name)
		return diff
	}
	old, oldIsText := before.text()
	now, nowIsText := after.text()
	switch {
	case before.Kind == folder || after.Kind == folder:
		diff.Text = fmt.Sprintf("%s the folder %s\n", verb, name)
	case !oldIsText || !nowIsText:
		diff.Text = fmt.Sprintf("%s %s\n", verb, name)
	case old != now:
		diff.Text = udiff.Unified(label("a/", name, before), label("b/", name, after), old, now)
	case verb != "Changed":
		diff.Text = fmt.Sprintf("%s %s, which is empty\n", verb, name)
	}
	if verb == "Changed" && before.Mode != after.Mode && before.Kind == after.Kind {
		diff.Text += fmt.Sprintf("Changed the mode of %s from %o to %o\n", name, before.Mode.Perm(), after.Mode.Perm())
	}
	if file.stale {
		diff.Text += name + " has changed since, and is shown as it is now\n"
	}
	return diff
}

func label(side, name string, n *node) string {
	if n.Kind == absent {
		return "/dev/null"
	}
	return side + strings.TrimPrefix(name, "/")
}

// text returns what a diff shows of the node.
func (n *node) text() (text string, ok bool) {
	switch {
	case n.Kind == absent:
		return "", true
	case n.Kind == symlink:
		return "a link to " + string(n.Target) + "\n", true
	case n.Kind != regular || n.Size > maxDiffed:
		return "", false
	}
	data, err := n.bytes()
	return string(data), err == nil && bytes.IndexByte(data, 0) < 0
}

// Unified joins diffs into one text. Build output and git's own files are only counted.
func Unified(diffs []FileDiff) string {
	var text strings.Builder
	built, git := 0, 0
	for _, diff := range diffs {
		switch {
		case diff.Built:
			built++
		case diff.Git:
			git++
		default:
			text.WriteString(diff.Text)
		}
	}
	if built > 0 {
		fmt.Fprintf(&text, "Build output: %s\n", files(built))
	}
	if git > 0 {
		fmt.Fprintf(&text, "Git's own data: %s\n", files(git))
	}
	return text.String()
}
