package undo

import (
	"errors"
	"fmt"
	"slices"
)

// Choice names changes. Each field that is set adds to them.
type Choice struct {
	IDs []string
	// Last is the newest change. Repeating it goes further back.
	Last bool
	// Conversation is all that one conversation, with its sub-agents, changed.
	Conversation string
	// To is a change, and all that its conversation has changed since.
	To string
	// Partial accepts a conversation of which the earliest changes are no longer kept.
	Partial bool
}

// IsZero reports whether the choice names nothing.
func (c Choice) IsZero() bool {
	return len(c.IDs) == 0 && !c.Last && c.Conversation == "" && c.To == ""
}

// BelongsTo reports whether the change was made in a conversation, or by a sub-agent of it.
func (c Change) BelongsTo(conversation string) bool {
	return c.Conversation == conversation || c.Agent == conversation
}

// Choose picks among changes from [Store.List]. Each part of the choice must name some.
func (s *Store) Choose(changes []Change, choice Choice) ([]Change, error) {
	chosen := map[string]bool{}
	find := func(id string) (Change, error) {
		i := slices.IndexFunc(changes, func(c Change) bool { return c.ID == id })
		if i < 0 {
			return Change{}, fmt.Errorf("no change has the id %.40q", id)
		}
		return changes[i], nil
	}
	// A restore and what it took back cancel out.
	addAll := func(wanted func(Change) bool) (found bool) {
		for _, c := range changes {
			if !c.IsUndo() && wanted(c) {
				chosen[c.ID], found = true, true
			}
		}
		return found
	}
	for _, id := range choice.IDs {
		if _, err := find(id); err != nil {
			return nil, err
		}
		chosen[id] = true
	}
	if choice.To != "" {
		first, err := find(choice.To)
		if err != nil {
			return nil, err
		}
		addAll(func(c Change) bool { return c.Conversation == first.Conversation && !c.Time.Before(first.Time) })
	}
	if id := choice.Conversation; id != "" {
		if !addAll(func(c Change) bool { return c.BelongsTo(id) }) {
			return nil, fmt.Errorf("the conversation %.40q has no change to undo", id)
		}
		if !choice.Partial && !readForgotten(s.projectDir(changes[0].Workspace))[id].IsZero() {
			return nil, errors.New("the earliest changes of that conversation are no longer kept, so nothing was restored. To restore the rest, force it (--force)")
		}
	}
	if i := slices.IndexFunc(changes, Change.countsAsLast); choice.Last && i >= 0 {
		chosen[changes[i].ID] = true
	}
	if len(chosen) == 0 {
		return nil, errors.New("there is no change to undo")
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !chosen[c.ID] }), nil
}

// countsAsLast passes over restores, and over what a job in the background is busy with, such as a server's build output.
func (c Change) countsAsLast() bool {
	isJobsOwn := c.Background && (c.Running || c.Work == 0)
	mayNeverCome := c.ByClient && c.Running
	return !c.IsUndo() && !isJobsOwn && !mayNeverCome
}
