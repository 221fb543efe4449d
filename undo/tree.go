package undo

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

// tree is a model of the disk on which steps are played backwards. It looks up only the names that it is asked about.
type tree struct {
	roots map[string]*node // by volume
	// shared holds, by inode, the files that were changed through one of several names. reversed counts the steps taken back.
	shared   map[uint64]node
	reversed int
}

// node is what stands at one path of the model.
type node struct {
	state
	// onDisk is where the thing is now, or "" if only the store has it.
	onDisk string
	// changed is the ctime of a thing on disk.
	changed int64
	// open reads a file that the store has. It is nil if there is no copy.
	open     func() (io.ReadCloser, error)
	children map[string]*node
	// asOf is the count of steps taken back when the node got its state.
	asOf int
	// overtaken marks a state that is known to have been there, before someone else changed it.
	overtaken bool
	// err says why the disk could not be asked.
	err error
}

func newTree() *tree { return &tree{roots: map[string]*node{}, shared: map[uint64]node{}} }

// at returns the node for an absolute path. Below anything but a folder, nothing stands.
func (t *tree) at(path string) *node {
	volume := filepath.VolumeName(path)
	n := t.roots[volume]
	if n == nil {
		n = &node{state: state{Kind: folder}, onDisk: volume + string(filepath.Separator)}
		t.roots[volume] = n
	}
	for name := range strings.FieldsFuncSeq(path[len(volume):], func(c rune) bool { return c == filepath.Separator }) {
		n = n.child(name)
	}
	if same, ok := t.shared[n.Inode]; ok && n.Kind == regular && same.asOf > n.asOf {
		*n = same
	}
	return n
}

func (n *node) child(name string) *node {
	if known := n.children[name]; known != nil {
		return known
	}
	child := &node{err: n.err}
	if n.Kind == folder && n.onDisk != "" {
		path := filepath.Join(n.onDisk, name)
		info, err := fspath.Lstat(path)
		child = &node{state: stateOf(info, func() string { return path }), onDisk: path, changed: info.Changed, err: err}
	}
	if n.children == nil {
		n.children = map[string]*node{}
	}
	n.children[name] = child
	return child
}

// assumeFolder puts back a folder, and those above it, that a command made and removed again, but that held something in between.
func (t *tree) assumeFolder(dir string) {
	n := t.at(dir)
	if n.Kind == absent && n.err == nil {
		n.state, n.onDisk = state{Kind: folder}, ""
		t.assumeFolder(filepath.Dir(dir))
	}
}

// isClosedOff reports whether the mode of a folder above the node keeps it from being looked at.
func (n *node) isClosedOff() bool { return errors.Is(n.err, fs.ErrPermission) }

// holdsAnything reports whether the node is a folder with something in it.
func (n *node) holdsAnything() bool {
	if n.Kind != folder {
		return false
	}
	for _, child := range n.children {
		if child.Kind != absent {
			return true
		}
	}
	if n.onDisk == "" {
		return false
	}
	entries, err := os.ReadDir(n.onDisk)
	for _, entry := range entries {
		if n.child(entry.Name()).Kind != absent {
			return true
		}
	}
	return err != nil
}

// keptNode is what a step found at its path.
func keptNode(journalFile string, s *step) *node {
	n := &node{state: s.Before}
	switch s.Kept {
	case inJournal:
		n.open = openBytes(s.Data)
	case copied, linked:
		n.open = func() (io.ReadCloser, error) { return os.Open(keptFile(journalFile, s)) }
	}
	return n
}

func openBytes(data []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
}

// reverse takes a step back in the model.
func (t *tree) reverse(journalFile string, s *step) {
	n := t.at(string(s.Path))
	switch {
	case s.isMove():
		other := t.at(string(s.To))
		*n, *other = *other, *n
		if s.Action == moves {
			*other = node{}
		}
	case s.Action == chmods:
		n.Mode = s.Before.Mode
	case s.Action == appends:
		longer := *n
		*n = node{state: s.Before, open: func() (io.ReadCloser, error) { return longer.openStart(s.Before.Size) }}
	case s.Before.Kind == folder && n.Kind == folder:
		n.state = s.Before
	default:
		*n = *keptNode(journalFile, s)
	}
	t.reversed++
	n.asOf = t.reversed
	if s.Shared {
		t.shared[n.Inode] = *n
	}
}

var errNoCopy = errors.New("there is no copy of it")

func (n *node) content() (io.ReadCloser, error) {
	switch {
	case n.open != nil:
		return n.open()
	case n.onDisk != "":
		return fspath.Path{Real: n.onDisk}.Open(os.O_RDONLY, 0)
	}
	return nil, errNoCopy
}

func (n *node) openStart(length int64) (io.ReadCloser, error) {
	whole, err := n.content()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(whole, length), whole}, nil
}

func (n *node) bytes() ([]byte, error) {
	content, err := n.content()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// hash stands for the content of the file at path. It is 0 if that cannot be read.
func (n *node) hash(path string) uint64 {
	if n.overtaken {
		return n.Hash
	}
	if gitrepo.IsIndex(path) {
		index, err := n.bytes()
		if err != nil {
			return 0
		}
		return gitrepo.IndexDigest(index)
	}
	content, err := n.content()
	if err != nil {
		return 0
	}
	defer content.Close()
	digest := xxhash.New()
	if _, err := io.Copy(digest, content); err != nil {
		return 0
	}
	return digest.Sum64()
}

// matches reports whether the node at path is as a step left it.
func (n *node) matches(path string, after *state) bool {
	switch {
	case after.Kind == unseen:
		return n.isClosedOff()
	case n.Kind != after.Kind:
		return false
	case n.Kind == folder, n.Kind == special, n.Kind == fifo, after.Open:
		return true
	case after.Hash != 0:
		return n.hash(path) == after.Hash
	}
	return n.looksLike(*after)
}
