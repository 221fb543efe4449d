package undo

import (
	"encoding/base64"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/fspath"
)

// kind is the sort of thing that stands at a path.
type kind uint8

const (
	absent kind = iota
	regular
	folder
	symlink
	// special is a socket or a device, which cannot be made again.
	special
	fifo
	// unseen is the outcome of a step under a folder that the same change went on to close, as chmod 644 does.
	unseen
)

// state is what stands at a path.
type state struct {
	Kind     kind        `json:"kind,omitempty"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	Size     int64       `json:"size,omitempty"`
	Modified int64       `json:"mtime,omitempty"`
	Target   Name        `json:"target,omitempty"`
	Inode    uint64      `json:"inode,omitempty"`
	User     uint32      `json:"uid,omitempty"`
	Group    uint32      `json:"gid,omitempty"`
	// Hash is that of a file's content, if it was worked out.
	Hash uint64 `json:"hash,omitempty"`
	// Open marks a file that a process was still writing, so that its size and time prove nothing.
	Open bool `json:"open,omitempty"`
}

// stateOf describes what info says is at a path. name leads there, for reading a link.
func stateOf(info fspath.Info, name func() string) state {
	s := state{Mode: info.Mode &^ fs.ModeType, Inode: info.Inode, User: info.User, Group: info.Group}
	switch {
	case !info.Exists:
		return state{}
	case info.Mode.IsRegular():
		s.Kind, s.Size, s.Modified = regular, info.Size, info.Modified
	case info.Mode.IsDir():
		s.Kind = folder
	case info.Mode.Type() == fs.ModeSymlink:
		target, _ := os.Readlink(name()) // if it has just gone, the next look says so
		s.Kind, s.Mode, s.Target = symlink, 0, Name(target)
	case info.Mode.Type() == fs.ModeNamedPipe:
		s.Kind = fifo
	default:
		s.Kind = special
	}
	return s
}

// looksLike reports whether two states are the same, as far as can be told without reading a file.
func (s state) looksLike(other state) bool {
	return s.Kind == other.Kind && s.Mode == other.Mode && s.Size == other.Size && s.Modified == other.Modified && s.Target == other.Target
}

// action is what a step was about to do.
type action uint8

const (
	// replaces makes, overwrites or removes whatever is at Path.
	replaces action = iota
	// appends adds to the end of a file, and chmods changes only the mode.
	appends
	chmods
	// moves renames Path to To, and exchanges swaps the two.
	moves
	exchanges
)

// keeping says where the earlier content of a file is.
type keeping uint8

const (
	notNeeded keeping = iota
	inJournal
	// copied is a copy in the change's folder, and linked the file itself under another name there.
	copied
	linked
	// earlier means that a step before this one has the content to go back to.
	earlier
	lost
)

// step is one line of a journal.
type step struct {
	Action action `json:"do,omitempty"`
	Path   Name   `json:"path"`
	To     Name   `json:"to,omitempty"`
	// Before is what was at Path.
	Before state   `json:"before,omitzero"`
	Kept   keeping `json:"kept,omitempty"`
	Data   []byte  `json:"data,omitempty"`
	// Shared marks a file with other names that was written in place. A link to it is kept beside the copy.
	Shared bool `json:"shared,omitempty"`
	// Links is how many names a linked file had, if more than one.
	Links uint64 `json:"links,omitempty"`
	// Built marks build output, and Own what the same change had made.
	Built bool `json:"built,omitempty"`
	Own   bool `json:"own,omitempty"`

	// number names the step's files in the change's folder.
	number int
	// after is what the step left at Path, or at To. It is nil for a step that changed nothing.
	after *state
	// splice is set for a change of format version 1.
	splice *splice
}

func (s *step) isMove() bool { return s.Action == moves || s.Action == exchanges }

// Name is a path, which JSON keeps exactly even if it is not UTF-8.
type Name string

// rawName starts the base64 of a name that is not UTF-8. No path holds a NUL.
const rawName = "\x00"

// MarshalText implements [encoding.TextMarshaler].
func (n Name) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return []byte(n), nil
	}
	return base64.StdEncoding.AppendEncode([]byte(rawName), []byte(n)), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	encoded, isRaw := strings.CutPrefix(string(text), rawName)
	if !isRaw {
		*n = Name(text)
		return nil
	}
	raw, err := base64.StdEncoding.DecodeString(encoded)
	*n = Name(raw)
	return err
}
