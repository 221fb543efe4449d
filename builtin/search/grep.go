package search

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	modeFiles   = "files_with_matches"
	modeContent = "content"
	modeCount   = "count"

	defaultHeadLimit = 250
	// maxOutput bounds what a search gathers, skipped lines included.
	maxOutput = 16 << 20
	// batchSize is how many files a worker takes at a time.
	batchSize  = 16
	maxWorkers = 12
	// maxBefore bounds the lines that are carried along in case a match follows.
	maxBefore   = 10_000
	grepTimeout = 30 * time.Second
)

type grepInput struct {
	Pattern     string `json:"pattern" desc:"Regular expression"`
	Path        string `json:"path,omitempty" desc:"File or folder; default the current directory"`
	Glob        string `json:"glob,omitempty" desc:"File filter such as *.{ts,tsx} or !*.md; with a slash, relative to path"`
	Type        string `json:"type,omitempty" desc:"File type such as go, py, js"`
	OutputMode  string `json:"output_mode,omitempty" enum:"files_with_matches,content,count"`
	After       *int   `json:"-A,omitempty" min:"0" desc:"Lines after"`
	Before      *int   `json:"-B,omitempty" min:"0" desc:"Lines before"`
	Around      *int   `json:"-C,omitempty" min:"0" desc:"Lines around"`
	Context     *int   `json:"context,omitempty" min:"0" desc:"Same as -C"`
	LineNumbers *bool  `json:"-n,omitempty" desc:"Line numbers; default true"`
	IgnoreCase  bool   `json:"-i,omitempty" desc:"Ignore case"`
	OnlyMatches bool   `json:"-o,omitempty" desc:"Only the matched text"`
	Multiline   bool   `json:"multiline,omitempty" desc:"Matches and . can span lines"`
	HeadLimit   *int   `json:"head_limit,omitempty" min:"0" desc:"Most output lines; default 250, 0 for all"`
	Offset      int    `json:"offset,omitempty" min:"0" desc:"Output lines to skip"`
}

// query is a Grep call with its defaults filled in.
type query struct {
	pattern               *pattern.Pattern
	filter                *filter
	mode                  string
	before, after         int
	numbered, onlyMatches bool
	offset, limit         int
}

func (s *Search) grepTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "Grep", Rules: tool.ReadRules,
		Description: "Search file contents with a ripgrep regular expression (no look-around or backreferences). Faster than grep or rg in a shell. " +
			"Searches hidden files; skips binary and git-ignored ones unless path names them. Results are in path order: matching files by default, " +
			"path:line:text in content mode (where -A, -B, -C, -n and -o apply), or counts.",
		Family: family, ReadOnly: true, Idempotent: true, NeedsWorkspace: true,
	}, func(_ context.Context, call *tool.Call, in grepInput) (*tool.Plan, error) {
		path, err := call.PathToRead(call.Dir(), cmp.Or(in.Path, "."))
		if err != nil {
			return nil, err
		}
		q, err := newQuery(in, path)
		if err != nil {
			return nil, err
		}
		return &tool.Plan{
			Effects: []effect.Effect{effect.Reads(path)},
			Run:     func(ctx context.Context) (*tool.Result, error) { return s.grep(ctx, call, path, q) },
		}, nil
	})
}

func newQuery(in grepInput, root fspath.Path) (q *query, err error) {
	// Larger numbers mean no more than this one, and could overflow.
	count := func(choices ...*int) int { return min(*cmp.Or(choices...), math.MaxInt32/4) }
	q = &query{mode: cmp.Or(in.OutputMode, modeFiles), offset: count(&in.Offset), limit: count(in.HeadLimit, new(defaultHeadLimit))}
	if q.mode == modeContent {
		around := cmp.Or(in.Context, in.Around, new(0))
		q.before, q.after = count(in.Before, around), count(in.After, around)
		q.numbered, q.onlyMatches = *cmp.Or(in.LineNumbers, new(true)), in.OnlyMatches
	}
	if q.before > maxBefore {
		return nil, fmt.Errorf("at most %d lines can be shown before a match; Read shows a whole file", maxBefore)
	}
	q.pattern, err = pattern.Compile(in.Pattern, pattern.Options{IgnoreCase: in.IgnoreCase, Multiline: in.Multiline})
	if err != nil {
		return nil, err
	}
	q.filter, err = newFilter(filterText{in.Glob, in.Type, root.Given})
	return q, err
}

func (q *query) hasContext() bool { return q.before+q.after > 0 }

// enough reports whether so much output fills the page and shows that more follows.
func (q *query) enough(lines, size int) bool {
	if q.mode == modeCount {
		return false // counts are totalled over everything
	}
	// One line more, since with context the first is a separator that is not shown.
	pageIsFull := q.limit > 0 && lines > q.offset+q.limit+1
	return pageIsFull || size > maxOutput
}

// target is a file to search.
type target struct {
	path string
	// spans and stamp are as in a lead.
	spans []span
	stamp tree.Stamp
}

// grepSearch is one search under way.
type grepSearch struct {
	*query
	ctx context.Context
	// name spells a path for the result.
	name func(path string) string
	// named is set when the call names one file, which is searched even if binary.
	named   bool
	skipped skipped
}

// skipped says what a search left out.
type skipped struct {
	ignored, binary, unreadable atomic.Bool
}

func (s *Search) grep(ctx context.Context, call *tool.Call, path fspath.Path, q *query) (*tool.Result, error) {
	info, err := statRoot(call, path)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, grepTimeout,
		fmt.Errorf("the search took over %v and was stopped; narrow the path or glob, or use smaller repeat counts in the pattern", grepTimeout))
	defer cancel()
	var g *grepSearch
	var outputs []*output
	switch {
	case info.IsDir():
		g, outputs = s.grepFolder(ctx, call, path, q)
	case info.Mode().IsRegular():
		g = &grepSearch{query: q, ctx: ctx, named: true, name: func(string) string { return oneLine(display(call, path.Given)) }}
		outputs = []*output{{}}
		newScanner(g).searchBatch([]target{{path: path.Real}}, outputs[0])
	default:
		return nil, fmt.Errorf("%s is a pipe, socket or device, not a file or folder", path.Given)
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return g.result(outputs), nil
}

// grepFolder follows the index's leads, and if there are none or they break off, scans.
func (s *Search) grepFolder(ctx context.Context, call *tool.Call, path fspath.Path, q *query) (*grepSearch, []*output) {
	within := newScope(call, path)
	follow := func(leads iter.Seq[lead]) (*grepSearch, []*output) {
		g := &grepSearch{query: q, ctx: ctx, name: within.name}
		return g, g.searchAll(g.batches(within, leads))
	}
	wanted := &grepRequest{Required: q.pattern.Required, SpansLines: q.pattern.SpansLines, Filter: q.filter.text, FirstMatch: q.mode == modeFiles}
	for _, whole := range []bool{false, true} {
		replies := s.indexes.ask(ctx, call, request{Dir: path.Real, Grep: wanted, Whole: whole})
		defer replies.close()
		if !replies.usable() {
			break
		}
		g, outputs := follow(replies.leads())
		if replies.usable() && (whole || !g.mayLackNote(within, outputs)) {
			return g, outputs
		}
	}
	return follow(within.scan(ctx, ignore.NewLoader(userOf(call))).forGrep(q.filter, nil, nil))
}

// mayLackNote reports whether the rules have hidden a lead that stood for all of its kind, where that shows in the result.
func (g *grepSearch) mayLackNote(within *scope, outputs []*output) bool {
	matched := slices.ContainsFunc(outputs, func(out *output) bool { return out.lines > 0 })
	hidSkipped := within.hid[ignoredLead] || within.hid[binaryLead]
	return within.hid[unreadableLead] || hidSkipped && !matched
}

// batches yields, in order, the files that the caller may see, and notes what is skipped.
func (g *grepSearch) batches(within *scope, leads iter.Seq[lead]) iter.Seq[[]target] {
	notes := [leadKinds]*atomic.Bool{ignoredLead: &g.skipped.ignored, binaryLead: &g.skipped.binary, unreadableLead: &g.skipped.unreadable}
	return func(yield func([]target) bool) {
		batch := make([]target, 0, batchSize)
		for found := range leads {
			note := notes[found.Kind]
			if note != nil && note.Load() {
				continue
			}
			path, ok := within.visiblePath(found)
			if ok && note != nil {
				note.Store(true)
			} else if ok {
				batch = append(batch, target{path, found.Spans, found.Stamp})
			}
			if len(batch) == batchSize {
				if !yield(batch) {
					return
				}
				batch = make([]target, 0, batchSize)
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// searchAll has workers take batches in order until there is enough output.
// Each batch taken is finished, so the outputs have no gap however the work was shared.
func (g *grepSearch) searchAll(batches iter.Seq[[]target]) []*output {
	next, stop := iter.Pull(batches)
	defer stop()
	var (
		mu          sync.Mutex // guards next and the variables below
		outputs     []*output
		lines, size int
		workers     sync.WaitGroup
		started     = 1
		work        func()
	)
	take := func(done *output) ([]target, *output) {
		mu.Lock()
		defer mu.Unlock()
		lines, size = lines+done.lines, size+len(done.text)
		if g.enough(lines, size) || g.ctx.Err() != nil {
			return nil, nil
		}
		batch, _ := next()
		if len(batch) == batchSize && started < min(runtime.GOMAXPROCS(0), maxWorkers) {
			started++
			workers.Go(work)
		}
		outputs = append(outputs, &output{})
		return batch, outputs[len(outputs)-1]
	}
	var crash atomic.Pointer[any]
	work = func() {
		// The gateway recovers from a panic only on the call's own goroutine.
		defer func() {
			if cause := recover(); cause != nil {
				crash.Store(&cause)
			}
		}()
		s := newScanner(g)
		for batch, out := take(&output{}); batch != nil; batch, out = take(out) {
			s.searchBatch(batch, out)
		}
	}
	work()
	workers.Wait()
	if crash.Load() != nil {
		panic(*crash.Load())
	}
	return outputs
}
