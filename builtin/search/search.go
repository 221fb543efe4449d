// Package search provides Glob and Grep. Both walk a tree that is either read
// from disk as they go or kept by the index, and answer the same from either.
package search

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/tool"
)

const family = "search"

// Options configure the search tools.
type Options struct {
	// IndexMemoryMB caps all indexes together, and is asked at each search. Nil or 0 means no index.
	IndexMemoryMB func() int
}

// Search is the family of search tools.
type Search struct {
	indexes *index.Pool
}

// New returns the search tools.
func New(options Options) *Search {
	return &Search{indexes: index.NewPool(func() int {
		if options.IndexMemoryMB == nil {
			return 0
		}
		return options.IndexMemoryMB() << 20
	})}
}

// Tools lists the family.
func (s *Search) Tools() []*tool.Tool { return []*tool.Tool{s.globTool(), s.grepTool()} }

// Close drops the indexes. Searches go on working, by scanning.
func (s *Search) Close() { s.indexes.Close() }

// indexFor returns the index that covers a path, or nil.
func (s *Search) indexFor(call *tool.Call, path fspath.Path) *index.Index {
	root := call.Conversation.Root()
	if call.Conversation.OneShot || !fspath.Within(root, path.Real) {
		return nil
	}
	return s.indexes.Get(root, ignore.UserOf(call.Env.Get, call.Conversation.Account.Boundary))
}

// statRoot looks at the place to be searched.
func statRoot(call *tool.Call, path fspath.Path) (fs.FileInfo, error) {
	info, err := os.Lstat(path.Real)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist (the current directory is %s)", path.Given, call.Conversation.Dir())
	}
	return info, err
}

// scope is one folder as one caller may see it. It is for one goroutine at a time.
type scope struct {
	guard tool.Guard
	root  *tree.Folder
	// shown is how the root's name starts each path in a result.
	shown string
	// excludes, if set, shuts out further folders.
	excludes func(folder, name string) bool
	admitted map[*tree.Folder]bool
}

func newScope(call *tool.Call, path fspath.Path, root *tree.Folder) *scope {
	shown := display(call, path.Given)
	if shown != "" && !os.IsPathSeparator(shown[len(shown)-1]) {
		shown += string(filepath.Separator)
	}
	return &scope{guard: call.Guard, root: root, shown: shown, admitted: map[*tree.Folder]bool{root: true}}
}

// display is a path from the current directory if it lies there, and otherwise in full.
func display(call *tool.Call, path string) string {
	if dir := call.Conversation.Dir(); fspath.Within(dir, path) {
		return filepath.FromSlash(ignore.Relative(dir, path))
	}
	return path
}

func (s *scope) relative(folder *tree.Folder) string {
	return ignore.Relative(s.root.Path, folder.Path)
}

// admits reports whether the caller may see into a folder.
func (s *scope) admits(folder *tree.Folder) bool {
	admitted, known := s.admitted[folder]
	if !known {
		admitted = s.admits(folder.Parent) && !s.guard.Hides(folder.Path, true) && !s.isExcluded(folder)
		s.admitted[folder] = admitted
	}
	return admitted
}

func (s *scope) isExcluded(folder *tree.Folder) bool {
	return s.excludes != nil && s.excludes(s.relative(folder.Parent), filepath.Base(folder.Path))
}

// enters reports whether a walk should go into a folder. Walking one that is in memory is cheaper
// than asking the rules about it, so there they are asked only once a file is found.
func (s *scope) enters(folder *tree.Folder) bool { return folder.Kept() || s.admits(folder) }

// visiblePath returns a file's real path, if the caller may see it.
func (s *scope) visiblePath(folder *tree.Folder, name string) (path string, ok bool) {
	if !s.admits(folder) {
		return "", false
	}
	path = folder.Join(name)
	return path, !s.guard.Hides(path, false)
}

// name is how a result spells a real path under the root.
func (s *scope) name(path string) string {
	return oneLine(s.shown + filepath.FromSlash(ignore.Relative(s.root.Path, path)))
}

// oneLine quotes a name that would not pass for one line of text.
func oneLine(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
