package undo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/gitrepo"
)

// Options shape a restore.
type Options struct {
	// Paths, if any, limit it to these real paths and what lies under them.
	Paths []string
	// Force replaces files that have changed since, and goes on without those that have no copy.
	Force bool
	// SkipLost is the second half of Force alone.
	SkipLost bool
	// Check, if set, can turn down the plan that a restore is about to carry out.
	Check func(*Plan) error
}

// Plan is a restore that has been tried on a model of the tree. It has changed nothing yet.
type Plan struct {
	// Changes are those that it takes back, newest first.
	Changes []Change
	// Replaced are the paths that have changed since and are overwritten: build output, or with Force any.
	// Skipped are those that stay as they are.
	Replaced, Skipped []string

	options Options
	tree    *tree
	undos   []undoing
	// newStores are the object stores that the changes made. From any other, no object is removed.
	newStores map[string]bool
	// changed and lost are what stands in the way without Force, and blocked what does even with it.
	changed, lost, blocked []string
	// inUse are the databases that a program has open.
	inUse []string
}

// undoing is a step to take back, and the journal that it is from.
type undoing struct {
	*step
	journalFile string
}

// ErrChangedSince means that a file is no longer as a change left it.
var ErrChangedSince = errors.New("has changed since")

// NewPlan works out how to take back changes from [Store.List]. It fails unless all of them can be.
func NewPlan(changes []Change, options Options) (*Plan, error) {
	p := &Plan{Changes: slices.Clone(changes), options: options, tree: newTree(), newStores: map[string]bool{}}
	slices.SortStableFunc(p.Changes, func(a, b Change) int { return b.Time.Compare(a.Time) })
	var all []undoing
	for _, change := range p.Changes {
		chosen, err := p.choose(change)
		if err != nil {
			return nil, err
		}
		all = append(all, chosen...)
	}
	if options.Paths != nil {
		var err error
		all, err = p.limit(all)
		if err != nil {
			return nil, err
		}
	}
	for _, u := range all {
		if err := p.try(u); err != nil {
			return nil, err
		}
	}
	// A restore that stopped halfway must be taken back, whatever runs.
	if !slices.ContainsFunc(p.Changes, Change.isInterruptedRestore) {
		p.checkDatabases()
	}
	return p, p.obstacle()
}

// choose returns the steps of a change that have not been taken back yet, last first.
func (p *Plan) choose(change Change) (chosen []undoing, err error) {
	if change.Running {
		return nil, fmt.Errorf("change %s is still being made, by %s, so nothing was restored; stop its command, or wait for it", change.ID, change.subject())
	}
	steps, err := change.steps()
	if err != nil {
		return nil, err
	}
	recordedLosses := 0
	for _, s := range slices.Backward(steps) {
		if s.Kept == lost {
			recordedLosses++
		}
		if touches(s, change.restoredPaths) {
			continue
		}
		if s.Before.Kind == absent && filepath.Base(string(s.Path)) == "objects" {
			p.newStores[string(s.Path)] = true
		}
		chosen = append(chosen, undoing{s, change.file})
	}
	if change.Lost > recordedLosses && p.options.Paths == nil {
		p.lose(files(change.Lost-recordedLosses) + " changed on a full disk")
	}
	return chosen, nil
}

// try takes a step back in the model, and notes what stands in its way.
func (p *Plan) try(u undoing) error {
	path := string(u.Path)
	n := p.tree.at(path)
	// The folder's mode comes back first, and then the step can be taken back.
	if u.after.Kind == unseen && p.tree.at(string(cmp.Or(u.To, u.Path))).isClosedOff() && u.Kept != lost && isKept(u) {
		p.take(u)
		return nil
	}
	if n.err != nil {
		return fmt.Errorf("%s cannot be looked at, so nothing was restored: %w", path, n.err)
	}
	if u.isMove() {
		p.tryMove(u)
		return nil
	}
	if p.leaves(u, n) {
		return nil
	}
	// Where a folder is to be put back, any folder will do.
	isAsLeft := n.matches(path, u.after) || u.Before.Kind == folder && n.Kind == folder
	if u.Action == chmods {
		isAsLeft = n.Kind == u.Before.Kind
	}
	// These have only the part of the file that changed.
	needsRest := u.Action != replaces || u.splice != nil
	switch {
	case !isAsLeft && (gitrepo.IsScratch(path) || n.Kind == absent && u.Before.Kind == absent):
		return nil
	case u.Kept == lost, !isKept(u):
		p.lose(path)
		return nil
	case u.Before.Kind != folder && n.holdsAnything():
		p.blocked = append(p.blocked, path)
		return nil
	case !isAsLeft && needsRest && p.options.Force:
		p.Skipped = append(p.Skipped, path)
		return nil
	case !isAsLeft && u.Built && !needsRest:
		// A watcher or an editor builds all the time. What it made is kept, like all that a restore replaces.
		p.Replaced = append(p.Replaced, path)
	case !isAsLeft:
		p.conflict(path)
		if needsRest {
			return nil
		}
	}
	if u.splice != nil {
		if err := u.splice.apply(u.step, n); err != nil {
			return err
		}
	}
	if u.Before.Kind != absent {
		p.makeFolders(filepath.Dir(path))
	}
	p.take(u)
	return nil
}

// leaves reports whether the step is one that a restore passes over. n is what stands at its path.
func (p *Plan) leaves(u undoing, n *node) bool {
	// Later commits may share an object, so one that is there stays.
	if objects := gitrepo.ObjectStore(string(u.Path)); objects != "" && !p.newStores[objects] {
		return n.Kind != absent || u.Before.Kind == absent || u.Action != replaces
	}
	// A folder that the change made stays if others have put something in it.
	return u.Before.Kind == absent && u.after.Kind == folder && n.holdsAnything()
}

// isKept reports whether the copy that a step names is there, and whole.
func isKept(u undoing) bool {
	if u.Kept != copied && u.Kept != linked {
		return true
	}
	info, err := os.Lstat(keptFile(u.journalFile, u.step))
	if err != nil {
		return false
	}
	isCutShort := u.Kept == copied && info.Size() < u.Before.Size
	return !isCutShort
}

func (p *Plan) tryMove(u undoing) {
	from, to := string(u.Path), string(u.To)
	if objects := gitrepo.ObjectStore(to); objects != "" && !p.newStores[objects] {
		return
	}
	moved, inTheWay := p.tree.at(to), p.tree.at(from)
	switch {
	case moved.Kind == absent && u.Own:
		return
	case moved.Kind != u.Before.Kind, u.Action == exchanges && inTheWay.Kind == absent:
		// The move kept no copy, and what it moved has gone.
		if p.options.Force {
			p.Skipped = append(p.Skipped, from)
		} else {
			p.changed = append(p.changed, to)
		}
		return
	case u.Action == moves && inTheWay.holdsAnything():
		p.blocked = append(p.blocked, from)
		return
	case u.Action == moves && inTheWay.Kind != absent:
		p.conflict(from)
		p.take(undoing{step: &step{Path: u.Path}})
	}
	if !moved.matches(to, u.after) {
		p.conflict(to)
	}
	p.makeFolders(filepath.Dir(from))
	p.take(u)
}

// makeFolders plans those that are missing on the way to dir.
func (p *Plan) makeFolders(dir string) {
	switch p.tree.at(dir).Kind {
	case folder:
	case absent:
		p.makeFolders(filepath.Dir(dir))
		made := state{Kind: folder, Mode: 0o755, User: uint32(os.Getuid()), Group: uint32(os.Getgid())}
		p.take(undoing{step: &step{Path: Name(dir), Before: made}})
	default:
		p.blocked = append(p.blocked, dir)
	}
}

func (p *Plan) take(u undoing) {
	p.tree.reverse(u.journalFile, u.step)
	if u.Kept != earlier {
		p.undos = append(p.undos, u)
	}
}

func (p *Plan) conflict(path string) {
	if p.options.Force {
		p.Replaced = append(p.Replaced, path)
	} else {
		p.changed = append(p.changed, path)
	}
}

func (p *Plan) lose(path string) {
	if p.options.Force || p.options.SkipLost {
		p.Skipped = append(p.Skipped, path)
	} else {
		p.lost = append(p.lost, path)
	}
}

// obstacle says why the plan cannot be carried out, and what would let it.
func (p *Plan) obstacle() error {
	switch {
	case p.inUse != nil:
		return fmt.Errorf("a program has the database %s open, so nothing was restored; stop that program first", p.nameSome(p.inUse))
	case p.blocked != nil:
		return fmt.Errorf("%s %w and is in the way, so nothing was restored; move it aside, or undo the later changes first", p.nameSome(p.blocked), ErrChangedSince)
	case p.changed != nil:
		return fmt.Errorf("%s %w, so nothing was restored. Undo the later changes first, restore only other files (--path), "+
			"or restore all the same (--force), which keeps the newer content so that it can be brought back", p.nameChanged(p.changed), ErrChangedSince)
	case p.lost != nil:
		return fmt.Errorf("there is no copy of %s, so nothing was restored. To restore the rest, name its files (--path) or force it (--force)", p.nameSome(p.lost))
	}
	return nil
}

// Writes lists the paths that the plan would change. A moved folder stands for all in it.
func (p *Plan) Writes() (paths, movedFolders []string) {
	for _, u := range p.undos {
		if u.isMove() && u.Before.Kind == folder {
			movedFolders = append(movedFolders, string(u.Path), string(u.To))
		} else {
			paths = append(paths, string(u.Path), cmp.Or(string(u.To), string(u.Path)))
		}
	}
	return sortedSet(paths), sortedSet(movedFolders)
}

func (p *Plan) nameSome(paths []string) string { return nameSome(p.Changes[0].Workspace, paths) }

// nameChanged is nameSome with git's files named for what they mean. A branch comes first, since to replace it drops its commits.
func (p *Plan) nameChanged(paths []string) string {
	var branches, names, others []string
	for _, path := range paths {
		inner, inGit := gitrepo.Inside(path)
		branch, isBranch := strings.CutPrefix(strings.TrimPrefix(inner, "logs/"), "refs/heads/")
		switch {
		case !inGit:
			names = append(names, relative(p.Changes[0].Workspace, path))
		case isBranch:
			branches = append(branches, "the branch "+branch)
		case gitrepo.IsIndex(path):
			others = append(others, "what git has staged")
		default:
			others = append(others, relative(p.Changes[0].Workspace, path))
		}
	}
	return joinSome(slices.Concat(sortedSet(branches), sortedSet(names), sortedSet(others)))
}

func nameSome(workspace string, paths []string) string {
	var names []string
	for _, path := range sortedSet(paths) {
		names = append(names, relative(workspace, path))
	}
	return joinSome(names)
}

func joinSome(names []string) string {
	const most = 4
	return strings.Join(names[:min(len(names), most)], ", ") + andMore(len(names)-most)
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
