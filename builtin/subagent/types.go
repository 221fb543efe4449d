package subagent

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/config/frontmatter"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	generalPurpose = "general-purpose"
	maxTypeBytes   = 1 << 20
	maxRolesBytes  = 16 << 20
	// listingBytes is shared among the descriptions of the types, which every request carries.
	listingBytes = 16_000
)

// Type is a kind of agent. It can take rights away and never adds any, so of a project's types only the hooks need trust.
type Type struct {
	Name, Description string
	// Role is the start of its system prompt.
	Role string
	// Only, unless nil, names the tools that it has, and Except those that it lacks.
	Only, Except []string
	ReadOnly     bool
	// Mode holds only where it is stricter than the parent's.
	Mode                 tool.Mode
	Model                string
	MaxTurns             int
	Background, Isolated bool
	Hooks                config.HookFile
	// Problem says why it cannot be started.
	Problem error
}

// Allows reports whether an agent of this type has a tool.
func (k Type) Allows(t *tool.Tool) bool {
	named := func(entry string) bool { return names(entry, t) }
	writesTooMuch := k.ReadOnly && !t.ReadOnly
	isListed := k.Only == nil || slices.ContainsFunc(k.Only, named)
	isExcepted := slices.ContainsFunc(k.Except, named)
	return isListed && !isExcepted && !writesTooMuch && !t.LeadOnly
}

// Patterns returns the entries, such as Bash(git *), that give an agent part of a tool, or nil if it has all of it.
func (k Type) Patterns(t *tool.Tool) (patterns []string) {
	for _, entry := range k.Only {
		_, inner, partial := strings.Cut(strings.TrimSuffix(entry, ")"), "(")
		switch {
		case !names(entry, t):
		case !partial:
			return nil
		case t.Rules == tool.AgentRules:
			for kind := range strings.SplitSeq(inner, ",") {
				patterns = append(patterns, "Agent("+strings.TrimSpace(kind)+")")
			}
		default:
			patterns = append(patterns, entry)
		}
	}
	return patterns
}

// names reports whether an entry of a list of tools is about t.
func names(entry string, t *tool.Tool) bool {
	name, _, _ := strings.Cut(entry, "(")
	if up := t.Upstream; up != nil {
		name = strings.TrimPrefix(name, "mcp__")
		if matched, _ := path.Match(name, up.Server+"__"+up.Name); matched || name == up.Server {
			return true
		}
	}
	isBuiltinsAlias := t.Upstream == nil && t.IsNamed(name)
	return name == "*" || name == t.Name || isBuiltinsAlias
}

func (k Type) effects() []effect.Effect {
	effects := []effect.Effect{{Kind: effect.StartAgent, Name: k.Name}}
	if k.Isolated {
		effects = append(effects, effect.Effect{Kind: effect.Change})
	}
	return effects
}

// BuiltinTypes lists the types that exist everywhere.
func BuiltinTypes() []Type {
	return []Type{
		{Name: generalPurpose, Description: "Any task, with every tool.", Role: "Carry out the task in full, and check your work."},
		{Name: "Explore", Description: "Finds things in the code. Only reads.", ReadOnly: true,
			Role: "Search the code to answer the question. Report what you found with paths and line numbers, and what you looked for in vain."},
		{Name: "Plan", Description: "Designs a change. Only reads.", ReadOnly: true,
			Role: "Study the code and design the change. Report the steps in order, the files that each touches, and the risks."},
	}
}

// folder holds Markdown files of types.
type folder struct {
	path    string
	project bool
}

// folders lists the user's and then the project's.
func folders(places config.Places) (all []folder) {
	if places.ClaudeDir != "" {
		all = append(all, folder{path: filepath.Join(places.ClaudeDir, "agents")})
	}
	if places.Workspace != "" {
		all = append(all, folder{path: filepath.Join(places.Workspace, ".claude", "agents"), project: true})
	}
	return all
}

// HookFiles lists the types that have hooks. It is part of start-up, so it parses no other.
func HookFiles(boundary *fspath.Boundary, places config.Places) (files []config.HookFile) {
	for _, dir := range folders(places) {
		for _, name := range frontmatter.Files(dir.path) {
			path, err := boundary.Resolve(dir.path, "", name)
			if err != nil {
				continue
			}
			data, _ := atomicfile.ReadWhole(path, maxTypeBytes) // one that cannot be read cannot start either
			if hooks := frontmatter.HooksIn(data); hooks != nil {
				files = append(files, config.HookFile{Path: filepath.Join(dir.path, name), Project: dir.project, Hooks: hooks})
			}
		}
	}
	return files
}

// LoadTypes returns the built-in types, the user's and the project's. A later one replaces its namesake.
func LoadTypes(boundary *fspath.Boundary, from config.Places) []Type {
	types := BuiltinTypes()
	places := map[string]int{}
	for i, kind := range types {
		places[strings.ToLower(kind.Name)] = i
	}
	room := maxRolesBytes
	for _, dir := range folders(from) {
		for _, name := range frontmatter.Files(dir.path) {
			kind, ok := readType(boundary, dir.path, name)
			if !ok {
				continue
			}
			kind.Hooks.Project = dir.project
			room -= len(kind.Role)
			if room < 0 {
				kind = Type{Name: kind.Name, Problem: fmt.Errorf("the agent files hold more than %d MB together; remove some", maxRolesBytes>>20)}
			}
			if i, taken := places[strings.ToLower(kind.Name)]; taken {
				types[i] = kind
			} else {
				places[strings.ToLower(kind.Name)], types = len(types), append(types, kind)
			}
		}
	}
	return types
}

type header struct {
	Name        frontmatter.Text  `yaml:"name"`
	Description frontmatter.Text  `yaml:"description"`
	Tools       frontmatter.List  `yaml:"tools"`
	Disallowed  frontmatter.List  `yaml:"disallowedTools"`
	Model       string            `yaml:"model"`
	Mode        string            `yaml:"permissionMode"`
	MaxTurns    int               `yaml:"maxTurns"`
	Background  frontmatter.Bool  `yaml:"background"`
	Isolation   string            `yaml:"isolation"`
	Hooks       frontmatter.Hooks `yaml:"hooks"`
}

func readType(boundary *fspath.Boundary, dir, name string) (kind Type, ok bool) {
	var head header
	var body string
	var data []byte
	file, err := boundary.Resolve(dir, "", name)
	if err == nil && !boundary.Shows(file.Real) {
		return kind, false
	}
	if err == nil {
		data, err = atomicfile.ReadWhole(file, maxTypeBytes)
	}
	if err == nil {
		head, body, err = frontmatter.Parse[header](data)
	}
	if err == nil && head.Name == "" {
		return kind, false // a README, say
	}
	kind = Type{
		Name: termtext.Line(string(head.Name), 128), Description: termtext.Summary(string(head.Description), 700), Role: body, Only: head.Tools, Except: head.Disallowed,
		Mode: tool.Mode(head.Mode), Model: head.Model, MaxTurns: max(0, head.MaxTurns), Background: bool(head.Background), Isolated: head.Isolation == "worktree",
	}
	if kind.Name == "" {
		kind.Name = strings.TrimSuffix(filepath.Base(name), ".md")
	}
	kind.Hooks = config.HookFile{Path: filepath.Join(dir, name), Hooks: head.Hooks}
	if err != nil {
		kind.Problem = fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
	}
	return kind, true
}

func findType(types []Type, name string) (Type, error) {
	if i := slices.IndexFunc(types, func(k Type) bool { return strings.EqualFold(k.Name, name) }); i >= 0 {
		return types[i], types[i].Problem
	}
	return Type{}, fmt.Errorf("there is no agent type %.80q. These exist:\n%s", name, Describe(types))
}

// Describe lists types, a line each.
func Describe(types []Type) string {
	lines := make([]string, len(types))
	for i, kind := range types {
		if kind.Problem != nil {
			kind.Description = "cannot start: " + kind.Problem.Error()
		}
		room := len(kind.Name) + min(600, max(len(": cannot start…"), listingBytes/len(types)))
		lines[i] = "- " + termtext.Line(kind.Name+": "+kind.Description, min(room, 700))
	}
	return strings.Join(lines, "\n")
}
