package effect

import "strings"

// Remote is the other end of a Fetch, a Push or a Post.
type Remote struct {
	// Host is the name that a Reach of it would have.
	Host string
	// IsOwn marks one of the project's remotes. Alias is what a git command would call it.
	IsOwn bool
	Alias string `json:",omitempty"`
	// UsesLogin is set if a push is made with the person's credential, and not with one that the command has.
	UsesLogin bool     `json:",omitempty"`
	Updates   []Update `json:",omitempty"`
	// Options are a push's, which can have the server do more.
	Options []string `json:",omitempty"`
}

// Update is what a push does to one ref. Old is "" for a new one, and New for one that is deleted.
type Update struct {
	Ref, Old, New       string
	IsForced, IsDefault bool
}

// Branch returns the ref's name, if it is a branch.
func (u Update) Branch() (string, bool) { return strings.CutPrefix(u.Ref, "refs/heads/") }

// Loses reports whether the update takes commits away from the remote.
func (u Update) Loses() bool { return u.IsForced || u.New == "" }
