package undo

import (
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
)

// limit keeps, of steps that are last first, those on the plan's paths, and the changes that they are from.
// It first adds the other names that moves gave to them.
func (p *Plan) limit(all []undoing) ([]undoing, error) {
	var moves []*step
	for _, u := range all {
		if u.isMove() {
			moves = append(moves, u.step)
		}
	}
	named := p.options.Paths
	paths := slices.Clone(named)
	for _, move := range slices.Backward(moves) {
		paths = follow(paths, string(move.Path), string(move.To))
	}
	for _, move := range moves {
		paths = follow(paths, string(move.To), string(move.Path))
	}
	paths = withLogs(paths, all)
	p.options.Paths = paths
	chosen := slices.DeleteFunc(slices.Clone(all), func(u undoing) bool { return !touches(u.step, paths) })
	if len(chosen) > 0 {
		p.Changes = slices.DeleteFunc(p.Changes, func(c Change) bool {
			return !slices.ContainsFunc(chosen, func(u undoing) bool { return u.journalFile == c.file })
		})
		return chosen, nil
	}
	for _, move := range moves {
		if slices.ContainsFunc(paths, func(path string) bool { return fspath.Within(string(move.Path), path) }) {
			return nil, fmt.Errorf("%s only moved with the folder %s, so nothing was restored; name that folder instead", p.nameSome(named), p.nameSome([]string{string(move.Path)}))
		}
	}
	return nil, fmt.Errorf("nothing that is to be undone changed %s", p.nameSome(named))
}

// follow adds to paths the names that they, or what is under them, get when from is renamed.
func follow(paths []string, from, to string) []string {
	for _, path := range paths {
		renamed := to
		switch {
		case fspath.Within(from, path):
			renamed += path[len(from):]
		case !fspath.Within(path, from):
			continue
		}
		if !slices.ContainsFunc(paths, func(dir string) bool { return fspath.Within(dir, renamed) }) {
			paths = append(paths, renamed)
		}
	}
	return paths
}

func touches[T ~string](s *step, paths []T) bool {
	return slices.ContainsFunc(paths, func(dir T) bool {
		return fspath.Within(string(dir), string(s.Path)) || fspath.Within(string(dir), string(s.To))
	})
}
