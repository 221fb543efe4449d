package search

import (
	"context"
	"iter"
	"slices"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/watch"
	"github.com/toolgate/toolgate/internal/wildcard"
	"github.com/toolgate/toolgate/share"
)

// A connection to the shared process carries one search at a time: a request, its replies, and then the word
// that the client has its answer. While the connection is open, the index that it last asked stays in memory.

// request has either Grep or Glob.
type request struct {
	Index index.Spec
	// Dir is the real path of the folder to search.
	Dir  string
	Grep *grepRequest
	Glob []string
	// Whole asks for every lead. Without it, the replies have only those that make a difference if the rules hide none.
	Whole bool
}

type grepRequest struct {
	Required   []pattern.Clause
	SpansLines bool
	Filter     filterText
	// FirstMatch is set if one match in a file is enough.
	FirstMatch bool
}

type reply struct {
	// Declined is set, in the only reply, if the index is of no use for the search.
	Declined bool
	Leads    []lead
	Last     bool
}

type answered struct {
	// Staying is set by a client that may search again.
	Staying bool
}

const (
	// Replies start small, so that the client can begin reading files, and grow.
	firstReplyLeads = 32
	mostReplyLeads  = 1024
)

// NewService returns the part of the shared process that holds the indexes.
func NewService() share.Service { return serviceOf(&index.Pool{}) }

func serviceOf(indexes *index.Pool) share.Service {
	return func(conn *share.Conn, watcher *watch.Shared) {
		releaseLast := func() {}
		defer func() { releaseLast() }()
		for {
			var r request
			if conn.Receive(&r) != nil {
				return
			}
			x, release := indexes.Hold(r.Index, watcher)
			releaseLast()
			releaseLast = release
			sendLeads(conn, r.leads(x))
			// Building waits until the client has its answer, so that the two do not compete.
			var word answered
			if conn.Receive(&word) != nil {
				return
			}
			if word.Staying {
				x.Improve()
			}
		}
	}
}

// sendLeads stops at a failure, which means that the client has enough or has gone.
func sendLeads(conn *share.Conn, leads iter.Seq[lead]) {
	if leads == nil {
		_ = conn.Send(reply{Declined: true, Last: true})
		return
	}
	var batch []lead
	size := firstReplyLeads
	for found := range leads {
		batch = append(batch, found)
		if len(batch) == size {
			if conn.Send(reply{Leads: batch}) != nil {
				return
			}
			batch, size = batch[:0], min(2*size, mostReplyLeads)
		}
	}
	_ = conn.Send(reply{Leads: batch, Last: true})
}

// leads returns nil if the client should scan.
func (r *request) leads(x *index.Index) iter.Seq[lead] {
	if r.Grep == nil {
		return r.globLeads(x)
	}
	leads := r.grepLeads(x)
	if leads == nil || r.Whole {
		return leads
	}
	// One skipped file of each kind is enough for the note that some were.
	return func(yield func(lead) bool) {
		var seen [leadKinds]bool
		for found := range leads {
			isRepeat := found.Kind != fileLead && seen[found.Kind]
			seen[found.Kind] = true
			if !isRepeat && !yield(found) {
				return
			}
		}
	}
}

func walkAll(root *tree.Folder) walk {
	return walk{ctx: context.Background(), root: root, enters: func(string) bool { return true }}
}

func (r *request) globLeads(x *index.Index) iter.Seq[lead] {
	folder := x.Folder(r.Dir)
	if folder == nil {
		return nil
	}
	var patterns wildcard.Set
	for _, text := range r.Glob {
		compiled, err := wildcard.CompileExpanded(text)
		if err != nil {
			return nil
		}
		patterns = append(patterns, compiled)
	}
	var newest []int64 // in rising order
	tooOld := func(modTime int64) bool { return len(newest) > maxGlobFiles && modTime <= newest[0] }
	return func(yield func(lead) bool) {
		for found := range walkAll(folder).forGlob(patterns, "", tooOld) {
			if found.Kind == fileLead && !r.Whole {
				i, _ := slices.BinarySearch(newest, found.ModTime)
				newest = slices.Insert(newest, i, found.ModTime)
				newest = newest[max(0, len(newest)-maxGlobFiles-1):]
			}
			if !yield(found) {
				return
			}
		}
	}
}

func (r *request) grepLeads(x *index.Index) iter.Seq[lead] {
	f, err := newFilter(r.Grep.Filter)
	if err != nil {
		return nil
	}
	p := &pattern.Pattern{Required: r.Grep.Required, SpansLines: r.Grep.SpansLines}
	folder, candidates := x.Search(r.Dir, p)
	if folder == nil {
		return r.recalledLeads(x, p, f)
	}
	return walkAll(folder).forGrep(f, candidates, func(summary *tree.Summary) lead { return r.Grep.narrow(summary, candidates) })
}

// narrow says what a current summary tells of a file that is not ruled out.
func (r *grepRequest) narrow(summary *tree.Summary, candidates *index.Candidates) lead {
	switch {
	case summary.Binary && len(summary.Blocks) == 0:
		return lead{Kind: binaryLead}
	case summary.Binary:
		return lead{} // it turns binary partway, which a scan reports
	case r.SpansLines || len(summary.Blocks) == 1:
		return lead{}
	}
	found := lead{Stamp: summary.Stamp}
	var previous tree.Block
	for _, block := range summary.Blocks {
		last := len(found.Spans) - 1
		switch {
		case !candidates.HasBlock(block):
		// Where the first match is enough, a block at a time reads the least.
		case last >= 0 && found.Spans[last].End == previous.End && !r.FirstMatch:
			found.Spans[last].End = block.End
		default:
			found.Spans = append(found.Spans, span{previous.End, block.End, previous.Lines})
		}
		previous = block
	}
	return found
}
