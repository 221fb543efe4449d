package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// realPlaces are the places as the kernel finds them.
type realPlaces struct {
	home, state, output, binary string
	workdirs, readable          []string
	// guarded holds each guarded path as given and as found.
	guarded []string
	// plainGuarded and plainState are in the spelling of [plainPath]. Each is set only if there are other spellings.
	plainGuarded []string
	plainState   string
}

func (p *Policy) resolvePlaces() *realPlaces {
	all := func(names ...string) (found []string) {
		for _, name := range names {
			if name != "" {
				found = append(found, realPath(name))
			}
		}
		return found
	}
	guarded := append([]string{p.places.Binary, p.places.ConfigDir}, p.places.Guarded...)
	guarded = slices.DeleteFunc(append(guarded, all(guarded...)...), func(name string) bool { return name == "" })
	slices.Sort(guarded)
	places := &realPlaces{
		home:     realPath(p.places.Home),
		state:    realPath(p.places.StateDir),
		output:   realPath(p.places.OutputDir),
		binary:   realPath(p.places.Binary),
		workdirs: all(append([]string{p.places.Workspace}, p.permissions.AdditionalDirectories...)...),
		readable: all(append([]string{p.places.OutputDir}, p.places.Readable...)...),
		guarded:  slices.Compact(guarded),
	}
	if foldPaths || p.anyCase() || !isASCII(strings.Join(places.guarded, "")) {
		for _, name := range places.guarded {
			places.plainGuarded = append(places.plainGuarded, plainPath(name, p.anyCase()))
		}
	}
	if p.anyCase() || !isASCII(places.state) {
		places.plainState = plainPath(places.state, p.anyCase())
	}
	return places
}

// secret reports whether name is toolgate's own state or a process's environment.
func (p *Policy) secret(name string) bool {
	places := p.resolved()
	if fspath.Within(foldPath(places.state), foldPath(name)) || places.plainState != "" && fspath.Within(places.plainState, plainPath(name, p.anyCase())) {
		// A workspace that toolgate keeps for a user is that user's, not state.
		kept := p.places.Workspace != places.state && fspath.Within(places.state, p.places.Workspace) && fspath.Within(p.places.Workspace, name) ||
			p.places.Isolation != nil && p.owns(name)
		return !kept && !fspath.Within(places.output, name)
	}
	return strings.HasPrefix(name, "/proc/") && (strings.HasSuffix(name, "/environ") || strings.HasSuffix(name, "/mem"))
}

// selfGuard applies the limits that hold whatever the rules say. It returns no verdict if none does.
func (j *judge) selfGuard(e *effect.Effect) Decision {
	const reserved = "Only a person may run toolgate approve, trust, console, token or init, or change its servers, in a terminal of their own."
	switch e.Kind {
	case effect.Read, effect.Write:
		return j.guardPath(e)
	case effect.Run:
		switch j.runsReserved(e.Command) {
		case yes:
			return decided(Deny, reserved)
		case maybe:
			return personal("%s may be toolgate itself. %s", quoteCommand(e.Command), reserved)
		}
	case effect.Unknown:
		if cmdline.IsInline(e) {
			if e.Name != effect.Gap && j.runsReserved(&effect.Command{Argv: cmdline.InlineWords(e.Name)}) == yes {
				return personal("%s may start toolgate itself. %s", quoteCommand(e.Command), reserved)
			}
			break
		}
		words := strings.FieldsFunc(e.Name, func(c rune) bool { return strings.ContainsRune(" \t\n'\"`;&|()", c) })
		if j.runsReserved(&effect.Command{Argv: words}) == yes {
			return decided(Deny, reserved)
		}
	}
	return Decision{}
}

// runsReserved looks at every word, since any program may be a wrapper that the analysis does not know.
func (j *judge) runsReserved(c *effect.Command) certainty {
	if c == nil || c.Role >= effect.Editing {
		return no
	}
	const maxMentions = 50
	mentions := 0
	for i, word := range c.Argv {
		name, _, _ := strings.Cut(cmdline.ProgramName(word), "@")
		isSelf := strings.EqualFold(name, "toolgate") || j.places.Binary != "" && name == filepath.Base(j.places.Binary) ||
			i == 0 && c.Program != "" && c.Program == j.resolved().binary
		if !isSelf && (i > 0 || !strings.Contains(name, effect.Gap)) {
			continue
		}
		// Past so many, only the next few words are read, which keeps the work in proportion.
		rest := c.Argv[i:]
		if mentions++; mentions > maxMentions {
			rest = rest[:min(len(rest), 16)]
		}
		for _, operand := range cmdline.Spell(rest).Operands {
			for _, reserved := range []string{"approve", "approvals", "trust", "console", "token", "init", "mcp"} {
				match := matchWord(reserved, operand.Text)
				if match == no || onlyLooks(reserved, rest) {
					continue
				}
				switch {
				case isSelf && (match == yes || match == maybe && i == 0 && !operand.AfterOption):
					return yes
				case match == yes:
					return maybe
				}
			}
			if !operand.AfterOption {
				break
			}
		}
	}
	return no
}

// onlyLooks knows the uses of a reserved command that change nothing. Watching approvals settles them.
func onlyLooks(command string, argv []string) bool {
	switch command {
	case "approvals":
		return !slices.ContainsFunc(argv, func(w string) bool { return strings.HasPrefix(w, "--watch") })
	case "mcp":
		after := argv[slices.Index(argv, "mcp")+1:]
		return len(after) == 0 || slices.Contains([]string{"list", "get", "--help", "-h"}, after[0])
	default:
		return false
	}
}

func (j *judge) guardPath(e *effect.Effect) Decision {
	places, name := j.resolved(), e.Path.Real
	if name == "" {
		return j.guardUnknownPath(e)
	}
	holdsSecrets := e.Tree && (places.state != "" && fspath.Within(name, places.state) || fspath.Within(name, "/proc") || holdsEnviron(name))
	if e.How == effect.AsRemoval && !j.secret(name) && (j.vital(name) || j.vital(e.Path.Given)) {
		return personal("Removing %s needs a person's approval in every mode.", name)
	}
	if j.secret(name) || holdsSecrets || e.Kind == effect.Write && fspath.Within(places.output, name) {
		return decided(Deny, "No tool may touch toolgate's state or a process's environment, which rules out %s.", j.describe(e))
	}
	if e.Kind == effect.Read {
		if e.How == effect.AsMention && j.guarded(name) && (!j.Sandboxed || !j.confines(j.Request)) {
			return personal("Only a person may approve %s: it is guarded, and no sandbox keeps the command from changing it.", j.describe(e))
		}
		if cmdline.FollowsLinks(e) && !j.walk(e, func(name string) bool { return !j.secret(name) }) {
			return personal("By way of a link, %s may reach toolgate's state.", j.describe(e))
		}
		return Decision{}
	}
	for _, spelling := range [...]string{name, e.Path.Given} {
		if j.guarded(spelling) || e.Tree && j.holdsGuarded(spelling, e.Walk) {
			return personal("Only a person may approve %s: toolgate's program, settings and hooks are guarded in every mode.", j.describe(e))
		}
		below, _ := under(j.workdir(spelling), spelling)
		if j.workdir(spelling) == "" && j.workdir(name) == "" {
			below = filepath.ToSlash(spelling)
		}
		if j.Mode != tool.ModeBypass && protected(below, true) {
			return personal("Only a person may approve %s: the path is protected, since other programs run what it holds.", j.describe(e))
		}
	}
	return Decision{}
}

func holdsEnviron(dir string) bool {
	below, ok := strings.CutPrefix(dir, "/proc/")
	return ok && strings.Trim(strings.ReplaceAll(below, "task", ""), "0123456789/") == ""
}

// guardUnknownPath goes by the parts of a name that are known.
func (j *judge) guardUnknownPath(e *effect.Effect) Decision {
	head, _, _ := strings.Cut(e.Name, effect.Gap)
	tail := e.Name[strings.LastIndex(e.Name, effect.Gap)+1:]
	switch {
	case j.secret(head+"x"+tail) || j.secret(filepath.Clean(head)):
		return decided(Deny, "No tool may touch toolgate's state or a process's environment, which rules out %s.", j.describe(e))
	case e.Kind == effect.Read:
	case e.How == effect.AsRemoval && head == "" && strings.Trim(e.Name, effect.Gap) == "/":
		return personal("If its variable is empty, %s removes everything from / down.", quoteCommand(e.Command))
	case protected(head+"x"+tail, false) && j.Mode != tool.ModeBypass,
		slices.ContainsFunc(j.resolved().guarded, func(name string) bool {
			return len(tail) > 1 && strings.HasSuffix(name, tail) && strings.Contains(tail, "/") || head != "" && filepath.Dir(name) == filepath.Dir(head+"x") && filepath.Dir(name) != j.Root
		}):
		return personal("Only a person may approve %s: it may be a protected file.", j.describe(e))
	}
	return Decision{}
}

func (p *Policy) guarded(name string) bool {
	places := p.resolved()
	if places.plainGuarded == nil {
		return holder(places.guarded, name) != ""
	}
	return holder(places.plainGuarded, plainPath(name, p.anyCase())) != ""
}

// holdsGuarded reports whether a walk from dir may meet a guarded path.
func (p *Policy) holdsGuarded(dir string, walk *effect.Walk) bool {
	return slices.ContainsFunc(p.resolved().guarded, func(guarded string) bool {
		below, ok := under(plainPath(dir, p.anyCase()), plainPath(guarded, p.anyCase()))
		return ok && cmdline.Selects(walk, append(strings.Split(below, "/"), filepath.Base(dir)))
	})
}

// vital reports whether name is /, a folder right under it, home, or holds the current directory.
func (j *judge) vital(name string) bool {
	parent := filepath.Dir(name)
	return filepath.Dir(parent) == parent || fspath.Within(name, j.resolved().home) || fspath.Within(name, j.Dir) || fspath.Within(name, j.Root)
}

// protected reports whether a slash-separated path is, or is inside, one whose
// content other programs run. The sandbox leaves git to guard its own folder.
func protected(name string, withGit bool) bool {
	for previous, rest := "", strings.ToLower(name); rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch part {
		case ".git":
			if withGit {
				return true
			}
		case "git":
			if previous == ".config" {
				return true
			}
		case ".claude":
			if rest != "worktrees" && !strings.HasPrefix(rest, "worktrees/") {
				return true
			}
		case ".toolgate", ".vscode", ".idea", ".husky", ".cargo", ".devcontainer", ".yarn", ".mvn",
			".gitconfig", ".gitmodules", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".bash_logout",
			".zshrc", ".zprofile", ".zshenv", ".zlogin", ".zlogout", ".profile", ".envrc",
			".npmrc", ".yarnrc", ".yarnrc.yml", ".pnp.cjs", ".pnp.loader.mjs", ".pnpmfile.cjs", "bunfig.toml", ".bunfig.toml",
			".bazelrc", ".bazelversion", ".bazeliskrc", ".pre-commit-config.yaml",
			"lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "gradle-wrapper.properties", "maven-wrapper.properties",
			".devcontainer.json", ".ripgreprc", "pyrightconfig.json", ".mcp.json", ".claude.json":
			return true
		}
		previous = part
	}
	return false
}
