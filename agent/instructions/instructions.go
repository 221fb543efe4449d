// Package instructions loads CLAUDE.md, AGENTS.md and the files that they import.
package instructions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gobwas/glob"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/config/frontmatter"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	maxHops = 4
	// maxBytes is for all the files together.
	maxBytes   = 1 << 20
	maxSkipped = 20
)

// Permit says why a file must not be read, or returns nil. usersOwn is set if
// the user's own instructions name the file, and not a repository's.
type Permit func(path fspath.Path, usersOwn bool) error

// Set is the instructions of one conversation. It is safe for concurrent use.
type Set struct {
	// Text is what applies from the start, and Skipped says what was left out of it and why.
	Text    string
	Skipped []string

	places   config.Places
	boundary *fspath.Boundary
	permit   Permit

	mu sync.Mutex // guards the fields below
	// seen holds the real paths that have been dealt with.
	seen map[string]bool
	// loaded counts the bytes read.
	loaded  int
	waiting []rule
	pending strings.Builder
	skipped []string
}

// rule is a file of .claude/rules that applies once a matching path is read.
type rule struct {
	source
	patterns []string
	body     string
}

type source struct {
	path     fspath.Path
	usersOwn bool
}

// Load reads the managed instructions, the user's, and then those from the top of the file system down to the workspace.
func Load(places config.Places, boundary *fspath.Boundary, permit Permit) *Set {
	s := &Set{places: places, boundary: boundary, permit: permit, seen: map[string]bool{}}
	for _, dir := range []string{places.ClaudeManagedDir, places.ClaudeDir} {
		if dir != "" {
			s.include(dir, "CLAUDE.md", true, 0)
			s.includeRules(filepath.Join(dir, "rules"), true)
		}
	}
	if places.Workspace != "" {
		for _, dir := range descend("", places.Workspace) {
			s.includeFolder(dir)
		}
		s.includeRules(filepath.Join(places.Workspace, ".claude", "rules"), false)
	}
	s.Text, s.Skipped = s.flush(), s.skipped
	return s
}

// Nearby returns the instructions that begin to apply now that the file at an absolute path has been read.
func (s *Set) Nearby(path string) string {
	if !fspath.Within(s.places.Workspace, path) {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, dir := range descend(s.places.Workspace, filepath.Dir(path)) {
		s.includeFolder(dir)
	}
	relative, _ := filepath.Rel(s.places.Workspace, path)
	s.waiting = slices.DeleteFunc(s.waiting, func(r rule) bool {
		applies := slices.ContainsFunc(r.patterns, func(pattern string) bool {
			compiled, err := glob.Compiler{Separators: []rune{'/'}, Globstar: true}.Compile(pattern)
			return err == nil && compiled.Match(filepath.ToSlash(relative))
		})
		if applies {
			s.add(r.source, r.body, 0)
		}
		return applies
	})
	return s.flush()
}

// descend lists the folders below top, down to dir.
func descend(top, dir string) (dirs []string) {
	for ; dir != top && !slices.Contains(dirs, dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

func (s *Set) flush() string {
	defer s.pending.Reset()
	return strings.TrimSpace(s.pending.String())
}

// includeFolder takes AGENTS.md only from a folder that has no CLAUDE.md.
func (s *Set) includeFolder(dir string) {
	found := false
	for _, name := range []string{"CLAUDE.md", filepath.Join(".claude", "CLAUDE.md"), "CLAUDE.local.md"} {
		if s.include(dir, name, false, 0) {
			found = true
		}
	}
	if !found {
		s.include(dir, "AGENTS.md", false, 0)
	}
}

func (s *Set) includeRules(dir string, usersOwn bool) {
	for _, name := range frontmatter.Files(dir) {
		s.include(dir, name, usersOwn, 0)
	}
}

// include takes in a file, and reports whether there is one.
func (s *Set) include(dir, name string, usersOwn bool, hops int) (exists bool) {
	path, err := s.boundary.Resolve(dir, s.places.Home, name)
	if err != nil || path.CheckBoundary() != nil {
		return false
	}
	if info, err := os.Stat(path.Real); err != nil || info.IsDir() {
		return false
	}
	if s.seen[path.Real] {
		return true
	}
	s.seen[path.Real] = true
	// A file above the workspace is read without asking, but not one that it links to elsewhere.
	isAboveWorkspace := hops == 0 && !fspath.Within(s.places.Workspace, path.Given)
	linksElsewhere := filepath.Dir(path.Given) != filepath.Dir(path.Real)
	err = s.permit(path, usersOwn || (isAboveWorkspace && !linksElsewhere))
	if err == nil {
		err = s.read(source{path, usersOwn}, hops)
	}
	if err != nil && len(s.skipped) < maxSkipped {
		s.skipped = append(s.skipped, fmt.Sprintf("%s was not loaded: %v", path.Given, err))
	}
	return true
}

func (s *Set) read(from source, hops int) error {
	if info, err := os.Stat(from.path.Real); err == nil && info.Size() > int64(maxBytes-s.loaded) {
		return fmt.Errorf("instructions may hold %d MB together; shorten them", maxBytes>>20)
	}
	data, err := atomicfile.ReadWhole(from.path, maxBytes)
	if err != nil {
		return err
	}
	s.loaded += len(data) + len(from.path.Given)
	header, body, err := frontmatter.Parse[struct {
		Paths frontmatter.List `yaml:"paths"`
	}](data)
	switch {
	case err != nil && slices.Contains(data, 0):
		return errors.New("it is not text")
	case err != nil:
		s.add(from, string(data), hops) // its first --- is a horizontal rule, and no front matter
	case len(header.Paths) > 0 && hops == 0:
		s.waiting = append(s.waiting, rule{from, wholePatterns(header.Paths), body})
	default:
		s.add(from, body, hops)
	}
	return nil
}

// wholePatterns rejoins what a list's commas cut apart inside braces, as in *.{ts,tsx}.
func wholePatterns(pieces []string) (patterns []string) {
	start, depth := 0, 0
	for i, piece := range pieces {
		depth += strings.Count(piece, "{") - strings.Count(piece, "}")
		if depth <= 0 {
			patterns = append(patterns, strings.Join(pieces[start:i+1], ","))
			start, depth = i+1, 0
		}
	}
	return append(patterns, pieces[start:]...) // a brace that never closes joins nothing
}

func (s *Set) add(from source, body string, hops int) {
	text, imports := scan(body)
	if text != "" {
		fmt.Fprintf(&s.pending, "Instructions from %s:\n\n%s\n\n", from.path.Given, text)
	}
	for _, name := range imports {
		if hops < maxHops {
			s.include(filepath.Dir(from.path.Given), name, from.usersOwn, hops+1)
		}
	}
}

// scan drops the comments that stand on their own lines, and finds each @path outside code.
func scan(markdown string) (text string, imports []string) {
	var kept strings.Builder
	fence, inComment := "", false
	for line := range strings.Lines(markdown) {
		trimmed := strings.TrimSpace(line)
		isComment := inComment || strings.HasPrefix(trimmed, "<!--")
		if isComment && fence == "" {
			var closed bool
			_, line, closed = strings.Cut(line, "-->")
			inComment, trimmed = !closed, strings.TrimSpace(line)
		}
		kept.WriteString(line)
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) {
				fence = ""
			}
		case strings.HasPrefix(trimmed, "```"), strings.HasPrefix(trimmed, "~~~"):
			fence = strings.TrimSuffix(trimmed, strings.TrimLeft(trimmed, trimmed[:1]))
		default:
			imports = append(imports, importsIn(line)...)
		}
	}
	return strings.TrimSpace(kept.String()), imports
}

func importsIn(line string) (names []string) {
	for i, part := range strings.Split(line, "`") {
		if i%2 == 1 {
			continue // between backticks
		}
		for _, word := range strings.Fields(part) {
			if name, ok := strings.CutPrefix(word, "@"); ok {
				names = append(names, strings.TrimRight(name, ".,;:!?)"))
			}
		}
	}
	return names
}
