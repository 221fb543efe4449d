package relay

import (
	"context"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/tool/effect"
)

// descends reports whether an update's new commit has the old one among its ancestors.
// The repository is a command's to write, so only a commit whose content gives its id is believed.
func (s *Session) descends(ctx context.Context, dir string, u effect.Update) bool {
	ids := s.sandbox.Git(ctx, dir, "", "rev-list", "--ancestry-path", "--max-count=5000", u.Old+".."+u.New)
	parents := parentsIn(s.sandbox.Git(ctx, dir, ids, "cat-file", "--batch"))
	for todo := []string{u.New}; len(todo) > 0; {
		id := todo[0]
		if id == u.Old {
			return true
		}
		todo = append(todo[1:], parents[id]...)
		delete(parents, id)
	}
	return false
}

// parentsIn reads the output of git cat-file --batch, and returns the parents of each commit that is what it claims to be.
func parentsIn(batch string) map[string][]string {
	parents := map[string][]string{}
	for batch != "" {
		heading, rest, _ := strings.Cut(batch, "\n")
		id, sizeText, _ := strings.Cut(heading, " commit ")
		size, err := strconv.Atoi(sizeText)
		if err != nil || size < 0 || size >= len(rest) {
			break
		}
		commit := rest[:size]
		batch = rest[size+1:]
		if !gitrepo.IsObject(id, "commit", int64(size), strings.NewReader(commit)) {
			continue
		}
		_, afterTree, _ := strings.Cut(commit, "\n")
		for line := range strings.Lines(afterTree) {
			parent, isParent := strings.CutPrefix(line, "parent ")
			if !isParent {
				break
			}
			parents[id] = append(parents[id], strings.TrimSpace(parent))
		}
	}
	return parents
}
