package search

import (
	"context"
	"iter"
	"path"
	"slices"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/wildcard"
)

// lead is something that a walk has come across, before any rule is asked about it.
// The walk can be the caller's own, or that of the shared process.
type lead struct {
	Kind leadKind
	// Dir is a real path. Name is "" if the lead is that folder itself.
	Dir, Name string
	// ModTime is a file's, for Glob, if the walk knows it.
	ModTime int64
	// Spans, unless nil, are the only parts of the file that can match, for as long as it has the Stamp.
	Spans []span
	Stamp tree.Stamp
}

type leadKind uint8

const (
	fileLead leadKind = iota
	linkLead
	ignoredLead
	binaryLead
	unreadableLead
	leadKinds
)

// span is a run of whole lines, by its offsets, which follows so many Lines.
type span struct{ Start, End, Lines uint32 }

// walk is what the walks for Grep and Glob have in common.
type walk struct {
	ctx  context.Context
	root *tree.Folder
	// enters says whether to go into a folder.
	enters func(dir string) bool
}

func (w walk) relative(folder *tree.Folder) string { return ignore.Relative(w.root.Path, folder.Path) }

// leads runs a walker, and adds the folders that it cannot read to what it emits. emit returns false once no more is wanted.
func (w walk) leads(newWalker func(emit func(lead) bool) tree.Walker) iter.Seq[lead] {
	return func(yield func(lead) bool) {
		wanted := true
		emit := func(l lead) bool {
			wanted = wanted && yield(l)
			return wanted
		}
		walker := newWalker(emit)
		enter := walker.Enter
		walker.Enter = func(entry *tree.Entry) bool {
			return wanted && enter(entry) && w.ctx.Err() == nil && w.enters(entry.Folder.Path)
		}
		walker.Failed = func(folder *tree.Folder) { emit(lead{Kind: unreadableLead, Dir: folder.Path}) }
		walker.Walk(w.root)
	}
}

// forGrep yields the files that pass a filter, in order, and what is skipped.
// In a kept tree it leaves out what the candidates do, and hands each other file whose summary is current to narrow.
func (w walk) forGrep(f *filter, candidates *index.Candidates, narrow func(*tree.Summary) lead) iter.Seq[lead] {
	return w.leads(func(emit func(lead) bool) tree.Walker {
		enter := func(entry *tree.Entry) bool {
			if f.excludesFolder(w.relative(entry.Folder.Parent), entry.Name) {
				return false
			}
			if entry.Ignored {
				emit(lead{Kind: ignoredLead, Dir: entry.Folder.Path})
			}
			return !entry.Ignored
		}
		// This runs for every file of the tree, so the cheapest tests come first.
		visit := func(folder *tree.Folder, entries []*tree.Entry) bool {
			for _, entry := range entries {
				summary := currentSummary(folder, entry, candidates)
				isRuledOut := summary != nil && rulesOut(summary, candidates)
				if entry.IsLink || isRuledOut || !f.takesFile(w.relative(folder), entry.Name) {
					continue
				}
				var found lead
				if entry.Ignored {
					found.Kind = ignoredLead
				} else if summary != nil {
					found = narrow(summary)
				}
				found.Dir, found.Name = folder.Path, entry.Name
				if !emit(found) {
					return false
				}
			}
			return true
		}
		return tree.Walker{Enter: enter, Visit: visit}
	})
}

// currentSummary returns nil unless the candidates can speak for a searched file as it is now.
func currentSummary(folder *tree.Folder, entry *tree.Entry, candidates *index.Candidates) *tree.Summary {
	summary := entry.Summary.Load()
	if entry.Ignored || !candidates.Knows(summary) {
		return nil
	}
	if summary.Watched {
		return summary
	}
	info, err := tree.Stat(folder.Join(entry.Name))
	if err != nil || !summary.Describes(info) {
		return nil
	}
	return summary
}

// rulesOut keeps binary files in, since a result tells of those.
func rulesOut(summary *tree.Summary, candidates *index.Candidates) bool {
	return !summary.Binary && !candidates.HasFile(summary)
}

// forGlob yields the files that match, in order, and the links that the patterns name. If a link led to the root, prefix
// is that link's path as the patterns see it. Files that are known to be too old are left out.
func (w walk) forGlob(patterns wildcard.Set, prefix string, tooOld func(modTime int64) bool) iter.Seq[lead] {
	relative := func(folder *tree.Folder) string {
		if prefix == "" {
			return w.relative(folder)
		}
		return path.Join(prefix, w.relative(folder))
	}
	return w.leads(func(emit func(lead) bool) tree.Walker {
		var here []*wildcard.Pattern
		visit := func(folder *tree.Folder, entries []*tree.Entry) bool {
			dir := relative(folder)
			here = here[:0]
			for i := range patterns {
				if patterns[i].MatchesFolder(dir) {
					here = append(here, &patterns[i])
				}
			}
			for _, entry := range entries {
				kind, matches := fileLead, false
				if entry.IsLink {
					kind, matches = linkLead, patterns.Names(entry.Name)
				} else if !folder.Kept() || !tooOld(entry.ModTime) {
					matches = slices.ContainsFunc(here, func(p *wildcard.Pattern) bool { return p.MatchesName(entry.Name) })
				}
				if matches && !emit(lead{Kind: kind, Dir: folder.Path, Name: entry.Name, ModTime: entry.ModTime}) {
					return false
				}
			}
			return w.ctx.Err() == nil
		}
		return tree.Walker{
			Enter: func(entry *tree.Entry) bool { return patterns.Reaches(relative(entry.Folder)) },
			Wants: func(folder *tree.Folder, listing *tree.Listing) bool {
				return listing.HasLinks || patterns.MayMatchIn(relative(folder), listing.Names)
			},
			Visit: visit,
		}
	})
}
