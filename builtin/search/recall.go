package search

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/ignore"
)

const (
	// checkSize is how many files one goroutine looks at, and checksAhead how many such lots can wait for their turn.
	checkSize   = 256
	checksAhead = 512
)

// check is a run of leads whose files' stamps are being read.
type check struct {
	leads []lead
	done  chan struct{}
}

// recalledLeads serves a Grep in a tree that is not watched, or not yet. It lists the tree as a scan does, but
// for a file whose stamp has not changed it takes the index's word. It returns nil if the client should scan.
func (r *request) recalledLeads(x *index.Index, p *pattern.Pattern, f *filter) iter.Seq[lead] {
	if len(p.Required) == 0 || !x.Remembers(r.Dir) {
		return nil
	}
	return func(yield func(lead) bool) {
		ctx, cancel := context.WithCancel(context.Background())
		var working sync.WaitGroup
		defer working.Wait()
		defer cancel()
		checks := make(chan *check, checksAhead)
		working.Go(func() { r.listAndCheck(ctx, f, checks) })

		// This may have to read the index's file, which the walk does not wait for.
		recalled, candidates := x.Recall(p)
		var folder *tree.Folder
		for next := range checks {
			<-next.done
			for _, found := range next.leads {
				if folder == nil || folder.Path != found.Dir {
					folder = cmp.Or(recalled.Below(found.Dir), &tree.Folder{Path: found.Dir})
				}
				found, ok := r.Grep.narrowByStamp(found, folder, candidates)
				if ok && !yield(found) {
					return
				}
			}
		}
	}
}

// listAndCheck walks the disk, and has other goroutines fill in the stamps.
func (r *request) listAndCheck(ctx context.Context, f *filter, checks chan<- *check) {
	defer close(checks)
	var checking errgroup.Group
	defer checking.Wait() //nolint:errcheck // none fails
	checking.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	var leads []lead
	flush := func() {
		next := &check{leads, make(chan struct{})}
		leads = make([]lead, 0, checkSize)
		checking.Go(next.readStamps)
		select {
		case checks <- next:
		case <-ctx.Done():
		}
	}
	w := walkAll(tree.Scan(r.Dir, ignore.NewLoader(r.Index.User)))
	w.ctx = ctx
	for found := range w.forGrep(f, nil, nil) {
		leads = append(leads, found)
		if len(leads) == checkSize {
			flush()
		}
	}
	flush()
}

// readStamps leaves a file that cannot be looked at with a stamp that no summary has.
func (c *check) readStamps() error {
	defer close(c.done)
	var stats tree.Stats
	defer stats.Close()
	for i, found := range c.leads {
		if found.Kind == fileLead {
			c.leads[i].Stamp = stats.Stamp(found.Dir, found.Name)
		}
	}
	return nil
}

// narrowByStamp is narrow for a file of a folder as the index last saw it. It returns false if the file cannot match.
func (r *grepRequest) narrowByStamp(found lead, was *tree.Folder, candidates *index.Candidates) (lead, bool) {
	entry := was.Listing().Find(found.Name)
	if found.Kind != fileLead || entry == nil {
		return found, true
	}
	summary := entry.Summary.Load()
	if !candidates.Knows(summary) || !summary.Describes(tree.Info{Stamp: found.Stamp}) {
		return found, true
	}
	if rulesOut(summary, candidates) {
		return found, false
	}
	narrowed := r.narrow(summary, candidates)
	narrowed.Dir, narrowed.Name = found.Dir, found.Name
	return narrowed, true
}
