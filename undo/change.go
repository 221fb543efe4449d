package undo

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
)

// Origin says which call makes a change.
type Origin struct {
	Workspace string `json:"workspace"`
	// Conversation is the one that a person holds. Agent is that of the sub-agent that called, if one did.
	Conversation string `json:"conversation"`
	Agent        string `json:"agent,omitempty"`
	Tool         string `json:"tool"`
	// Call is the call's id in the audit log.
	Call string `json:"call,omitempty"`
	// Command is the start of a shell command. Path is the real path of the one file that a file tool changed.
	Command string `json:"command,omitempty"`
	Path    string `json:"path,omitempty"`
	// ByClient marks a change that a client's own tool makes. If that fails, the client may never say so.
	ByClient bool `json:"by_client,omitempty"`
	// Created is set if a file tool found no file there.
	Created bool `json:"created,omitempty"`
}

// Header is the first line of a journal.
type Header struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Origin
	// Background marks what a command changed after its call had returned.
	Background bool `json:"background,omitempty"`
	// Undoes are the ids of the changes that a restore takes back. Paths, if any, limit it to some files.
	Undoes []string `json:"undoes,omitempty"`
	Paths  []Name   `json:"paths,omitempty"`
	// PathsUndone has, by a change's id, the Paths of earlier restores whose own journals this one has done away with.
	PathsUndone map[string][]Name `json:"paths_undone,omitempty"`
	// UndoneCalls are the calls that made those changes, and for a restore among them, the calls that it took back.
	UndoneCalls []string `json:"undone_calls,omitempty"`
	// Subject names the work that a restore takes back or brings back.
	Subject string `json:"subject,omitempty"`
	// Redo marks a restore that takes back other restores, and so makes their changes again.
	Redo bool `json:"redo,omitempty"`
}

// Summary is the last line of a sealed journal.
type Summary struct {
	// Steps counts those that changed something, and the next four the files among them.
	Steps       int `json:"steps"`
	Made        int `json:"made,omitempty"`
	Overwritten int `json:"overwritten,omitempty"`
	Removed     int `json:"removed,omitempty"`
	Moved       int `json:"moved,omitempty"`
	// Work counts the steps on anything but build output.
	Work int `json:"work,omitempty"`
	// Bytes is what the kept copies take, and BuildBytes the part of it that a build can make again.
	Bytes      int64 `json:"bytes,omitempty"`
	BuildBytes int64 `json:"build_bytes,omitempty"`
	// Lost counts the files of which there is no copy.
	Lost int `json:"lost,omitempty"`
	// Interrupted is set if toolgate was killed while the change was being made.
	Interrupted bool `json:"interrupted,omitempty"`
}

// Change is what one call did to files.
type Change struct {
	Header
	Summary
	// Running is set while the change is still being made.
	Running bool `json:"running,omitempty"`

	// file is the journal.
	file string
	// restoredPaths have been taken back already, by restores that were limited to them.
	restoredPaths []Name
}

// IsUndo reports whether the change only takes back others, and so stands for no work of its own.
func (c Change) IsUndo() bool { return c.Undoes != nil && !c.Redo }

func (c Change) isInterruptedRestore() bool { return c.Undoes != nil && c.Interrupted }

// Describe says in one line what the change was.
func (c Change) Describe() string {
	text := c.subject()
	switch {
	case c.Redo:
		text = "redo of " + text + ": " + c.counts()
	case c.Undoes != nil:
		text = "undo of " + text + ": " + c.counts()
	case c.Path == "":
		text += ": " + c.counts()
	}
	if c.Background {
		text += ", in the background"
	}
	if c.Lost > 0 {
		text += fmt.Sprintf(" (%s not kept)", files(c.Lost))
	}
	return text
}

// subject names the call that made the change, or for a restore the calls that it is about.
func (c Change) subject() string {
	switch {
	case c.Undoes != nil:
		return cmp.Or(c.Subject, strings.Join(c.Undoes, ", "))
	case c.Created:
		return c.Tool + " created " + relative(c.Workspace, c.Path)
	case c.Path != "":
		return c.Tool + " changed " + relative(c.Workspace, c.Path)
	}
	return fmt.Sprintf("%s `%s`", c.Tool, termtext.Line(c.Command, 60))
}

func (c Change) counts() string {
	if c.Running {
		return "still running"
	}
	var parts []string
	for _, count := range []struct {
		verb string
		n    int
	}{{"removed", c.Removed}, {"changed", c.Overwritten}, {"moved", c.Moved}, {"made", c.Made}} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprint(count.verb, " ", count.n))
		}
	}
	if parts == nil {
		return "changed folders or git's own files"
	}
	return strings.Join(parts, ", ")
}

func files(n int) string {
	if n == 1 {
		return "1 file"
	}
	return fmt.Sprintf("%d files", n)
}

func andMore(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", n)
}

// relative names a path from the workspace, if it is in it.
func relative(workspace, path string) string {
	if !fspath.Within(workspace, path) {
		return path
	}
	name, _ := filepath.Rel(workspace, path)
	return name
}
