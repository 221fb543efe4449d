package undo

import (
	"maps"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

// A command may change a file and then run on for minutes, while a person edits the same file. This file notes
// how the command left it, so that the edit is not sealed as the command's own, and stops a restore as any later one does.

const (
	// settleTime is long enough, even on a busy machine, for a call that was announced to have been made.
	settleTime = heartbeat / 2
	// maxSettled bounds the files of one command that are looked at in this way.
	maxSettled = 2000
)

// progress holds the paths that a running command has changed, other than build output.
type progress struct {
	// announced has the time of the latest call on each path that has not settled.
	announced map[string]time.Time
	// settled has what stood at a path once the command had done with it.
	settled map[string]state
}

func newProgress() *progress {
	return &progress{announced: map[string]time.Time{}, settled: map[string]state{}}
}

// announce says that the command is about to change what is at path. Like the other methods, it does nothing on nil.
func (p *progress) announce(path string, now time.Time) {
	if p == nil {
		return
	}
	delete(p.settled, path)
	if len(p.announced)+len(p.settled) < maxSettled || !p.announced[path].IsZero() {
		p.announced[path] = now
	}
}

// forget drops what is known at and under an entry that is about to be moved, or to be moved onto.
func (p *progress) forget(path string, isFolder bool) {
	if p == nil {
		return
	}
	delete(p.announced, path)
	delete(p.settled, path)
	if isFolder {
		maps.DeleteFunc(p.announced, func(inner string, _ time.Time) bool { return fspath.Within(path, inner) })
		maps.DeleteFunc(p.settled, func(inner string, _ state) bool { return fspath.Within(path, inner) })
	}
}

// settle looks at the paths that have been left alone for a while, and that no process has open for writing.
func (p *progress) settle(now time.Time) {
	if p == nil {
		return
	}
	for path, at := range p.announced {
		if now.Sub(at) < settleTime {
			continue
		}
		// A writer that closes the file between two looks must not go unseen, so this comes first.
		if info, _ := fspath.Lstat(path); info.Exists && info.Mode.IsRegular() && !isIdle(path) {
			continue
		}
		delete(p.announced, path)
		info, err := fspath.Lstat(path)
		// A large file can be touched with no announcement.
		if err != nil || info.Mode.IsDir() || info.Size > maxCompared {
			continue
		}
		left := stateOf(info, func() string { return path })
		if left.Kind == regular && gitrepo.IsIndex(path) {
			left.Hash = (&node{onDisk: path}).hash(path)
		}
		p.settled[path] = left
	}
}

// asLeft returns a model of the disk without what others have done to the paths that have settled.
func (p *progress) asLeft() *tree {
	t := newTree()
	if p == nil {
		return t
	}
	for path, left := range p.settled {
		if n := t.at(path); n.err == nil && n.Kind != folder && !n.looksLike(left) {
			*n = node{state: left, overtaken: true}
		}
	}
	return t
}

// sealed drops what a seal has made use of.
func (p *progress) sealed() {
	if p != nil {
		clear(p.settled)
	}
}
