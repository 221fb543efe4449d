package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/config/frontmatter"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	maxFile    = 256 << 10
	maxName    = 128
	maxSummary = 1536
)

// source is where a skill is, known without reading it.
type source struct {
	boundary   *fspath.Boundary
	name, file string
	// project is set for a skill that came with the workspace, and so needs trust.
	project bool
}

// folder is a place to look in.
type folder struct {
	path    string
	project bool
	scan    func(folder) []source
}

// folders lists the places for skills and then for commands, the user's before the project's.
func folders(places config.Places) (all []folder) {
	for _, kind := range []folder{{path: "skills", scan: scanSkills}, {path: "commands", scan: scanCommands}} {
		add := func(project bool, base, name string) {
			if base != "" {
				all = append(all, folder{filepath.Join(base, name, kind.path), project, kind.scan})
			}
		}
		add(false, places.ConfigDir, "")
		add(false, places.ClaudeDir, "")
		add(false, places.Home, ".agents")
		for _, name := range []string{".toolgate", ".claude", ".agents"} {
			add(true, places.Workspace, name)
		}
	}
	return all
}

func (f folder) exists() bool {
	_, err := os.Stat(f.path)
	return err == nil
}

// library is where one account's skills are looked for.
type library struct {
	places   config.Places
	boundary *fspath.Boundary
}

func (s *Skills) libraryOf(account *tool.Account) library {
	return library{places: s.options.Config(account).Places, boundary: account.Boundary}
}

// findAll lists skills and commands, the stronger first where names repeat. It reads only folders.
func (l library) findAll() (found []source) {
	for _, f := range folders(l.places) {
		found = append(found, f.scan(f)...)
	}
	for i := range found {
		found[i].boundary = l.boundary
	}
	return slices.DeleteFunc(found, func(s source) bool {
		return !isName(s.name) || !l.boundary.Reaches(s.file)
	})
}

// find lists the skills that can be called, by name.
func (l library) find() []source {
	found := l.findAll()
	slices.SortStableFunc(found, func(a, b source) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(found, func(a, b source) bool { return a.name == b.name })
}

func (l library) lookUp(name string) (source, bool) {
	found := l.findAll()
	i := slices.IndexFunc(found, func(s source) bool { return s.name == name })
	if i < 0 {
		return source{}, false
	}
	return found[i], true
}

func scanSkills(f folder) (found []source) {
	entries, _ := fs.ReadDir(os.DirFS(f.path), ".") // most of the folders do not exist
	for _, entry := range entries {
		file := filepath.Join(f.path, entry.Name(), "SKILL.md")
		if _, err := os.Stat(file); err == nil {
			found = append(found, source{name: entry.Name(), file: file, project: f.project})
		}
	}
	return found
}

// scanCommands names a/b.md a:b.
func scanCommands(f folder) (found []source) {
	for _, path := range frontmatter.Files(f.path) {
		name := strings.ReplaceAll(strings.TrimSuffix(path, ".md"), "/", ":")
		found = append(found, source{name: name, file: filepath.Join(f.path, path), project: f.project})
	}
	return found
}

// isName admits what can stand in a rule and after a slash.
func isName(name string) bool {
	return name != "" && name[0] != '.' && len(name) <= maxName && !strings.ContainsFunc(name, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !unicode.IsMark(c) && !strings.ContainsRune("._-:", c)
	})
}

func (s source) path() (fspath.Path, error) { return s.boundary.Resolve("", "", s.file) }

type header struct {
	Description     frontmatter.Text  `yaml:"description"`
	WhenToUse       frontmatter.Text  `yaml:"when_to_use"`
	ArgumentHint    frontmatter.Text  `yaml:"argument-hint"`
	Arguments       frontmatter.List  `yaml:"arguments"`
	NotForModel     frontmatter.Bool  `yaml:"disable-model-invocation"`
	UserInvocable   *frontmatter.Bool `yaml:"user-invocable"`
	AllowedTools    frontmatter.List  `yaml:"allowed-tools"`
	DisallowedTools frontmatter.List  `yaml:"disallowed-tools"`
	Hooks           frontmatter.Hooks `yaml:"hooks"`
	Context         frontmatter.Text  `yaml:"context"`
	Agent           frontmatter.Text  `yaml:"agent"`
	Model           frontmatter.Text  `yaml:"model"`
	Shell           string            `yaml:"shell"`
}

// skill is a source that has been read.
type skill struct {
	source
	header
	body, summary string
}

func (s source) load(path fspath.Path) (*skill, error) {
	loaded := &skill{source: s}
	data, err := atomicfile.ReadWhole(path, maxFile)
	if err == nil {
		loaded.header, loaded.body, err = frontmatter.Parse[header](data)
	}
	if err == nil {
		loaded.summary = loaded.summarise()
		err = loaded.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.file, err)
	}
	return loaded, nil
}

func (s *skill) check() error {
	switch {
	case s.summary == "" && s.body == "":
		return errors.New("it holds no instructions")
	case strings.Count(s.body, "!") > maxCommands && len(s.parts()) > maxCommands+1:
		return fmt.Errorf("it has more than %d inline commands; put them in a script", maxCommands)
	}
	return nil
}

// summarise says on one line what the skill is for.
func (s *skill) summarise() string {
	paragraph, _, _ := strings.Cut(s.body, "\n\n")
	text := cmp.Or(string(s.Description), strings.TrimLeft(paragraph, "# ")) + " " + string(s.WhenToUse)
	return termtext.Summary(text, maxSummary)
}

// The keys of a skill's trust entries.
const (
	grantKey   = "allowed-tools"
	commandKey = "inline command"
)

func (s *skill) isTrusted(cfg *config.Config, key, value string) bool {
	return !s.project || cfg.Admits(config.NewEntry(cfg.Places, s.file, key, value))
}

func (s *skill) hookFile() config.HookFile {
	return config.HookFile{Path: s.file, Project: s.project, Hooks: s.Hooks}
}

// Entries lists what a project's skills need trust for: each allowed tool, inline command and hook.
func Entries(places config.Places) (entries []config.Entry) {
	for _, found := range (library{places: places}).findAll() {
		path, err := found.path()
		if err != nil || !found.project {
			continue
		}
		loaded, err := found.load(path)
		if err != nil {
			continue // it cannot be called either
		}
		for _, rule := range loaded.AllowedTools {
			entries = append(entries, config.NewEntry(places, found.file, grantKey, rule))
		}
		for _, command := range loaded.commands() {
			entries = append(entries, config.NewEntry(places, found.file, commandKey, command))
		}
		entries = append(entries, loaded.hookFile().Entries(places)...)
	}
	return entries
}

// HookFiles lists the skills that have hooks. It is part of start-up, so it parses no other.
func HookFiles(places config.Places) (files []config.HookFile) {
	for _, found := range (library{places: places}).findAll() {
		path, err := found.path()
		if err != nil {
			continue
		}
		data, _ := atomicfile.ReadWhole(path, maxFile) // one that cannot be read cannot be called either
		if hooks := frontmatter.HooksIn(data); hooks != nil {
			files = append(files, config.HookFile{Path: found.file, Project: found.project, Hooks: hooks})
		}
	}
	return files
}
