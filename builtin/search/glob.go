package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/wildcard"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	maxGlobFiles = 100
	globTimeout  = 20 * time.Second
)

type globInput struct {
	Pattern string `json:"pattern" desc:"Such as *.go, src/**/*.{ts,tsx} or an absolute pattern"`
	Path    string `json:"path,omitempty" desc:"Folder to search; default the current directory"`
}

type globResponse struct {
	Filenames  []string `json:"filenames"`
	NumFiles   int      `json:"numFiles"`
	Truncated  bool     `json:"truncated"`
	DurationMs int64    `json:"durationMs"`
}

// globRoot is a folder that a pattern spells out, and what is wanted under it.
type globRoot struct {
	path     fspath.Path
	patterns wildcard.Set
	// texts are what the patterns were compiled from.
	texts []string
}

func (s *Search) globTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "Glob", Aliases: []string{"Find"}, Rules: tool.ReadRules,
		Description: "Find files by name, with *, **, ?, [abc] and {a,b}. A pattern with no slash matches at any depth; ./* lists one folder's files. " +
			"Hidden and git-ignored files are included. Returns up to 100 paths, newest first. Use Grep to search contents.",
		Family: family, ReadOnly: true, Idempotent: true, NeedsWorkspace: true,
	}, func(_ context.Context, call *tool.Call, in globInput) (*tool.Plan, error) {
		base, err := call.PathToRead(call.Dir(), cmp.Or(in.Path, "."))
		if err != nil {
			return nil, err
		}
		roots, err := globRoots(call, base, in.Pattern)
		if err != nil {
			return nil, err
		}
		plan := &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) { return s.glob(ctx, call, base, roots) }}
		for _, root := range roots {
			plan.Effects = append(plan.Effects, effect.Reads(root.path))
		}
		return plan, nil
	})
}

func globRoots(call *tool.Call, base fspath.Path, pattern string) ([]globRoot, error) {
	if pattern == "" {
		return nil, errors.New("the pattern is empty; * matches every file")
	}
	alternatives, err := wildcard.Expand(pattern)
	if err != nil {
		return nil, err
	}
	var roots []globRoot
	for _, alternative := range alternatives {
		folder, rest := wildcard.SplitFixed(alternative)
		compiled, err := wildcard.CompileExpanded(rest)
		if err != nil {
			return nil, err
		}
		at := base
		if folder != "" {
			at, err = call.PathToRead(base.Given, folder)
			if err != nil {
				return nil, err
			}
		}
		i := slices.IndexFunc(roots, func(root globRoot) bool { return root.path == at })
		if i < 0 {
			i = len(roots)
			roots = append(roots, globRoot{path: at})
		}
		roots[i].patterns = append(roots[i].patterns, compiled)
		roots[i].texts = append(roots[i].texts, rest)
	}
	return roots, nil
}

func (s *Search) glob(ctx context.Context, call *tool.Call, base fspath.Path, roots []globRoot) (*tool.Result, error) {
	started := time.Now()
	// An error would tell whether base exists, so base is checked only if the rules have judged something under it.
	if slices.ContainsFunc(roots, func(root globRoot) bool { return fspath.Within(base.Real, root.path.Real) }) {
		info, err := statRoot(call, base)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("%s is not a directory", base.Given)
		}
	}
	limited, cancel := context.WithTimeout(ctx, globTimeout)
	defer cancel()
	g := &globSearch{ctx: limited, call: call}
	for _, root := range roots {
		g.search(s.indexes, root)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return g.result(started), nil
}

// globSearch gathers the newest files that match.
type globSearch struct {
	ctx  context.Context
	call *tool.Call
	// newest is in order, and holds one more than is shown, to tell that there are more.
	newest []globMatch
	// following holds the folders behind the links that the walk is inside.
	following []string
	// unreadable is set if a folder could not be listed.
	unreadable bool
}

type globMatch struct {
	name    string
	modTime int64
}

// search follows the index's leads, and if there are none or they break off, scans.
func (g *globSearch) search(indexes *client, root globRoot) {
	before := slices.Clone(g.newest)
	for _, whole := range []bool{false, true} {
		replies := indexes.ask(g.ctx, g.call, request{Dir: root.path.Real, Glob: root.texts, Whole: whole})
		defer replies.close()
		if !replies.usable() {
			break
		}
		within := newScope(g.call, root.path)
		g.followLeads(root, within, "", replies.leads())
		// Each file that the rules hide leaves room for an older one, which may not have been sent.
		if replies.usable() && (whole || !within.hid[fileLead]) {
			return
		}
		g.newest = slices.Clone(before)
	}
	g.scan(root, "")
}

// scan searches a root on disk. If a link led to it, prefix is that link's path as the patterns see it.
func (g *globSearch) scan(root globRoot, prefix string) {
	if info, err := os.Lstat(root.path.Real); err != nil || !info.IsDir() {
		return
	}
	within := newScope(g.call, root.path)
	g.followLeads(root, within, prefix, within.scan(g.ctx, nil).forGlob(root.patterns, prefix, g.tooOld))
}

func (g *globSearch) followLeads(root globRoot, within *scope, prefix string, leads iter.Seq[lead]) {
	for found := range leads {
		if found.ModTime != 0 && found.Kind == fileLead && g.tooOld(found.ModTime) {
			continue
		}
		path, ok := within.visiblePath(found)
		switch {
		case !ok:
		case found.Kind == unreadableLead:
			g.unreadable = true
		case found.Kind == linkLead:
			g.followLink(root, within, prefix, found)
		default:
			g.addFile(within, path, found.ModTime)
		}
	}
}

// tooOld reports whether enough files have been found that are at least as new.
func (g *globSearch) tooOld(modTime int64) bool {
	return len(g.newest) > maxGlobFiles && modTime <= g.newest[maxGlobFiles].modTime
}

// addFile looks up a time that is 0.
func (g *globSearch) addFile(within *scope, file string, modTime int64) {
	if modTime == 0 {
		info, err := tree.Stat(file)
		if err != nil {
			return
		}
		modTime = info.ModTime
	}
	if !g.tooOld(modTime) {
		g.add(globMatch{within.name(file), modTime})
	}
}

// add puts a match after all that are as new, so that ties stay in the order of their paths.
func (g *globSearch) add(match globMatch) {
	i := len(g.newest)
	for i > 0 && g.newest[i-1].modTime < match.modTime {
		i--
	}
	if !slices.Contains(g.newest[:i], match) {
		g.newest = slices.Insert(g.newest, i, match)
		g.newest = g.newest[:min(len(g.newest), maxGlobFiles+1)]
	}
}

// followLink goes through a link that the pattern names, if the rules allow what it leads to.
func (g *globSearch) followLink(root globRoot, within *scope, prefix string, found lead) {
	link, name := tree.Join(found.Dir, found.Name), found.Name
	folder := ignore.Relative(within.root, found.Dir)
	dir := path.Join(prefix, folder)
	target, err := g.call.Path(link)
	if err != nil || g.call.Guard.Check(effect.Reads(target)) != nil {
		return
	}
	switch info, err := os.Lstat(target.Real); {
	case err != nil:
	case info.Mode().IsRegular() && root.patterns.Matches(dir, name):
		g.add(globMatch{within.name(link), info.ModTime().UnixNano()})
	case info.IsDir() && !slices.Contains(g.following, target.Real):
		g.following = append(g.following, target.Real)
		target.Given = filepath.Join(root.path.Given, folder, name)
		g.scan(globRoot{path: target, patterns: root.patterns}, path.Join(dir, name))
		g.following = g.following[:len(g.following)-1]
	}
}

func (g *globSearch) result(started time.Time) *tool.Result {
	response := globResponse{Filenames: []string{}, DurationMs: time.Since(started).Milliseconds()}
	for _, match := range g.newest[:min(len(g.newest), maxGlobFiles)] {
		response.Filenames = append(response.Filenames, match.name)
	}
	response.NumFiles = len(response.Filenames)
	text := cmp.Or(strings.Join(response.Filenames, "\n"), "No files found.")
	if g.ctx.Err() != nil {
		response.Truncated = true
		text += fmt.Sprintf("\n[Stopped after %v, so there may be more. Narrow the path.]", globTimeout)
	} else if len(g.newest) > maxGlobFiles {
		response.Truncated = true
		text += fmt.Sprintf("\n[These are the %d newest of more. Narrow the pattern or path for the rest.]", maxGlobFiles)
	}
	if g.unreadable && !response.Truncated {
		text += "\n[Some folders could not be read, for want of permission or for their depth.]"
	}
	result := tool.Text(text)
	result.Response = tool.Respond(func() globResponse { return response })
	return result
}
