// Package file provides the tools that read and change files: Read, Write, Edit and NotebookEdit.
package file

import (
	"context"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
	"github.com/toolgate/toolgate/undo"
)

const family = "files"

// Options are the services that the file tools use. All are optional.
type Options struct {
	// CacheDir keeps the compiled PDF engine between runs.
	CacheDir string
	// Undo receives what each change replaces.
	Undo *undo.Store
	// Observe is called before a change. The function it returns, if any, is
	// called once the change is made, and its text is added to the result.
	Observe func(context.Context, *tool.Call, fspath.Path) func() string
}

// Files is the family of file tools.
type Files struct {
	options Options
	pdf     *media.PDFReader
	memory  tool.Slot[*memory]
}

// New returns the file tools.
func New(options Options) *Files {
	return &Files{
		options: options,
		pdf:     media.NewPDFReader(options.CacheDir),
		memory:  tool.Slot[*memory]{New: func(*tool.Conversation) *memory { return &memory{views: map[string]view{}} }},
	}
}

// Tools lists the family.
func (f *Files) Tools() []*tool.Tool {
	return []*tool.Tool{f.readTool(), f.writeTool(), f.editTool(), f.notebookEditTool()}
}

// PDF is the engine that Read uses, for other tools to share.
func (f *Files) PDF() *media.PDFReader { return f.pdf }

// Changed lists the real paths of the files that a conversation has changed, in order of first change.
func (f *Files) Changed(conversation *tool.Conversation) []string {
	m := f.memory.Of(conversation)
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.changed)
}

// Edited lists the real paths of the files that these tools have changed for a workspace,
// in any conversation, as far back as undo goes.
func (f *Files) Edited(workspace string) ([]string, error) {
	if f.options.Undo == nil {
		return nil, nil
	}
	changes, err := f.options.Undo.List(workspace)
	var paths []string
	for _, change := range changes {
		if change.Path != "" { // a command's change has none
			paths = append(paths, change.Path)
		}
	}
	return paths, err
}

// memory is what one conversation has seen and done.
type memory struct {
	mu      sync.Mutex // guards the fields below
	views   map[string]view
	changed []string
	// large belongs to the last large file read, as the next page is likely to be asked for.
	large lineMap
}

// view is how much of one version of a file has been shown.
type view struct {
	hash uint64
	// lines counts those shown with no gap from the first.
	lines int
	whole bool
}

func (m *memory) view(path fspath.Path) (view, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen, ok := m.views[path.Real]
	return seen, ok
}

// saw notes a page of the content with the given hash. Pages read in order add up to the whole.
func (m *memory) saw(path fspath.Path, hash uint64, shown *page) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := m.views[path.Real]
	if seen.hash != hash {
		seen = view{hash: hash}
	}
	if shown.first <= seen.lines+1 && shown.clipped == 0 {
		seen.lines = max(seen.lines, shown.last())
		seen.whole = seen.whole || !shown.more
	}
	m.views[path.Real] = seen
}

// wrote notes a change. The new content counts as read as far as the old was, or in full if the model supplied all of it.
func (m *memory) wrote(path fspath.Path, before, after uint64, supplied bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen, wasRead := m.views[path.Real]
	knewOldContent := wasRead && seen.hash == before
	if supplied || knewOldContent {
		m.views[path.Real] = view{hash: after, whole: supplied || seen.whole}
	}
	if !slices.Contains(m.changed, path.Real) {
		m.changed = append(m.changed, path.Real)
	}
}
