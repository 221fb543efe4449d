package undo

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/ignore"
)

// Restored is a restore that has been made.
type Restored struct {
	*Plan
	// ID is that of the restore itself, which can be undone in turn.
	ID string
}

// Restore takes back changes from [Store.List], all or nothing. origin says who asks.
func (s *Store) Restore(origin Origin, changes []Change, options Options) (*Restored, error) {
	unlock, err := s.lockProject(origin.Workspace)
	if err != nil {
		return nil, err
	}
	defer unlock()
	current, err := s.recover(origin.Workspace)
	if err != nil {
		return nil, err
	}
	current = slices.DeleteFunc(current, func(now Change) bool {
		return !slices.ContainsFunc(changes, func(chosen Change) bool { return chosen.ID == now.ID })
	})
	if len(current) == 0 || len(current) != len(changes) {
		return nil, errors.New("a change has just been undone by someone else, so nothing was restored; list them again")
	}
	plan, err := NewPlan(current, options)
	if err == nil && options.Check != nil {
		err = options.Check(plan)
	}
	if err == nil {
		err = s.checkRoom(origin.Workspace, plan)
	}
	if err != nil {
		return nil, err
	}
	id, err := s.carryOut(origin, plan)
	if err == nil {
		return &Restored{Plan: plan, ID: id}, nil
	}
	if _, failure := s.recover(origin.Workspace); failure != nil {
		return nil, errors.Join(err, failure)
	}
	return nil, fmt.Errorf("nothing was restored: %w", err)
}

// carryOut makes the plan's changes, and records them. If it fails, it leaves its record as a kill would.
func (s *Store) carryOut(origin Origin, plan *Plan) (id string, err error) {
	if origin.Conversation == "" {
		origin.Conversation = plan.Changes[0].Conversation
	}
	r := s.Begin(origin, ignore.User{})
	r.header.Redo = true
	r.header.Subject = plan.Changes[0].subject() + andMore(len(plan.Changes)-1)
	r.header.PathsUndone = map[string][]Name{}
	for _, change := range plan.Changes {
		change.addPathsUndone(r.header.PathsUndone)
		r.header.Undoes = append(r.header.Undoes, change.ID)
		r.header.UndoneCalls = append(append(r.header.UndoneCalls, change.Call), change.UndoneCalls...)
		r.header.Redo = r.header.Redo && change.IsUndo()
	}
	for _, path := range plan.options.Paths {
		r.header.Paths = append(r.header.Paths, Name(path))
	}
	// What a restore removes may be as large as anything that a command made, and must be kept to be taken back.
	r.unlimited = true
	if err := r.open(); err != nil {
		return "", err
	}
	for _, u := range plan.undos {
		if err := u.apply(r); err != nil {
			r.abandon()
			return "", fmt.Errorf("%s: %w", u.Path, err)
		}
	}
	r.complete()
	if plan.options.Paths == nil {
		for _, change := range plan.Changes {
			discard(change.file)
		}
	} else {
		for _, u := range plan.undos {
			removeKept(u.journalFile, u.step)
		}
	}
	r.Close()
	return r.header.ID, nil
}

// complete seals a restore, even one with no step. From then on it counts as made.
func (r *Recording) complete() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.steps) == 0 {
		r.writeSeal(nil)
	}
	r.seal()
}

// abandon leaves the journal unsealed.
func (r *Recording) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journal.file.Close()
	r.journal, r.closed = nil, true
}

// recover takes back, newest first, each restore that did not finish, and then lists the changes. The project's lock must be held.
func (s *Store) recover(workspace string) ([]Change, error) {
	for {
		changes, err := s.read(workspace)
		i := slices.IndexFunc(changes, Change.isInterruptedRestore)
		if err != nil || i < 0 {
			return changes, err
		}
		if err := s.takeBack(changes[i]); err != nil {
			return nil, fmt.Errorf("the restore %s stopped halfway, and cannot be taken back: %w", changes[i].ID, err)
		}
	}
}

// takeBack undoes a restore that did not finish. What anyone has written since is kept, as by any forced restore.
func (s *Store) takeBack(restore Change) error {
	plan, err := NewPlan([]Change{restore}, Options{Force: true})
	if err != nil {
		return err
	}
	// It is no redo: nothing was undone.
	plan.Changes[0].Redo = true
	_, err = s.carryOut(Origin{Workspace: restore.Workspace, Tool: restore.Tool}, plan)
	return err
}

// String says what was restored, a line for each change.
func (r *Restored) String() string {
	var lines []string
	verb := "Undid"
	if r.options.Paths != nil {
		verb = "Undid part of"
	}
	for _, change := range r.Changes {
		lines = append(lines, fmt.Sprintf("%s %s: %s", verb, change.ID, change.Describe()))
	}
	if r.options.Paths != nil {
		lines = append(lines, "Restored only: "+r.nameSome(r.options.Paths))
	}
	if r.Replaced != nil {
		lines = append(lines, "Replaced, though it had changed since: "+r.nameChanged(r.Replaced))
	}
	if r.Skipped != nil {
		lines = append(lines, "NOT restored, for want of a copy: "+r.nameSome(r.Skipped))
	}
	return strings.Join(lines, "\n")
}
