// Package search provides Glob and Grep. Both follow leads, which come either from a walk of the
// disk or from the index in the shared process, and answer the same from either. Only this side knows the rules.
package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/share"
	"github.com/toolgate/toolgate/tool"
)

const family = "search"

// Options configure the search tools.
type Options struct {
	// IndexMemoryMB caps a workspace's index, and is asked at each search. 0 means no index.
	IndexMemoryMB func() int
	// Shared leads to the process that holds the indexes, which runs [NewService].
	Shared share.Dialer
}

// Search is the family of search tools.
type Search struct {
	indexes *client
}

// New returns the search tools.
func New(options Options) *Search {
	return &Search{indexes: &client{dialer: options.Shared, limitMB: options.IndexMemoryMB, minEntries: share.LargeTree, workspaces: map[string]*workspace{}}}
}

// Tools lists the family.
func (s *Search) Tools() []*tool.Tool { return []*tool.Tool{s.globTool(), s.grepTool()} }

// Close lets go of the indexes. Searches go on working, by scanning.
func (s *Search) Close() { s.indexes.close() }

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
	root  string
	// shown is how the root's name starts each path in a result.
	shown    string
	admitted map[string]bool
	// hid has the kinds of leads that the rules have hidden.
	hid [leadKinds]bool
}

func newScope(call *tool.Call, path fspath.Path) *scope {
	shown := display(call, path.Given)
	if shown != "" && !os.IsPathSeparator(shown[len(shown)-1]) {
		shown += string(filepath.Separator)
	}
	return &scope{guard: call.Guard, root: path.Real, shown: shown, admitted: map[string]bool{path.Real: true}}
}

// display is a path from the current directory if it lies there, and otherwise in full.
func display(call *tool.Call, path string) string {
	if dir := call.Conversation.Dir(); fspath.Within(dir, path) {
		return filepath.FromSlash(ignore.Relative(dir, path))
	}
	return path
}

// admits reports whether the caller may see into a folder.
func (s *scope) admits(dir string) bool {
	admitted, known := s.admitted[dir]
	if !known {
		admitted = len(dir) > len(s.root) && s.admits(filepath.Dir(dir)) && !s.guard.Hides(dir, true)
		s.admitted[dir] = admitted
	}
	return admitted
}

// scan is a walk of the disk that stays out of what the caller may not see. With no loader, nothing is ignored.
func (s *scope) scan(ctx context.Context, loader *ignore.Loader) walk {
	return walk{ctx: ctx, root: tree.Scan(s.root, loader), enters: s.admits}
}

// visiblePath returns a lead's real path, if the caller may see it.
func (s *scope) visiblePath(found lead) (path string, ok bool) {
	path, ok = found.Dir, s.admits(found.Dir)
	if ok && found.Name != "" {
		path = tree.Join(found.Dir, found.Name)
		ok = !s.guard.Hides(path, false)
	}
	s.hid[found.Kind] = s.hid[found.Kind] || !ok
	return path, ok
}

// name is how a result spells a real path under the root.
func (s *scope) name(path string) string {
	return oneLine(s.shown + filepath.FromSlash(ignore.Relative(s.root, path)))
}

// oneLine quotes a name that would not pass for one line of text.
func oneLine(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
