package undo

import (
	"path/filepath"
	"strings"
)

// coverage is how much of a path's earlier state a recording has already.
type coverage uint8

const (
	nothingYet coverage = iota
	modeKept
	lengthKept
	allKept
)

// touched is a tree of the paths that a recording has dealt with, so that a moved folder's can be dropped at once.
type touched struct {
	coverage coverage
	// step is the latest one on the path.
	step *step
	// own is set if what stands at the path, and all below it, was made by the change.
	own      bool
	children map[string]*touched
}

// at returns the node for a path, making it if need be, and whether the change made what is there.
func (t *touched) at(path string) (node *touched, own bool) {
	for name := range strings.SplitSeq(path, string(filepath.Separator)) {
		child := t.children[name]
		if child == nil {
			if t.children == nil {
				t.children = map[string]*touched{}
			}
			child = &touched{}
			t.children[name] = child
		}
		t, own = child, own || child.own
	}
	return t, own
}
