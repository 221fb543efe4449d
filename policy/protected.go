package policy

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

// protectedNames are the files and folders whose content other programs run.
var protectedNames = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`.toolgate .vscode .idea .husky .cargo .devcontainer .yarn .mvn
		.gitconfig .gitmodules .bashrc .bash_profile .bash_login .bash_aliases .bash_logout
		.zshrc .zprofile .zshenv .zlogin .zlogout .profile .envrc
		.npmrc .yarnrc .yarnrc.yml .pnp.cjs .pnp.loader.mjs .pnpmfile.cjs bunfig.toml .bunfig.toml
		.bazelrc .bazelversion .bazeliskrc .pre-commit-config.yaml
		lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml gradle-wrapper.properties maven-wrapper.properties
		.devcontainer.json .ripgreprc pyrightconfig.json .mcp.json .claude.json`) {
		names[name] = true
	}
	return names
})

// protected reports whether a slash-separated path is, or is inside, one whose content other programs run.
// withGit counts all of .git, of which the sandbox guards only parts.
func protected(name string, withGit bool) bool {
	for previous, rest := "", strings.ToLower(name); rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		inWorktrees := rest == "worktrees" || strings.HasPrefix(rest, "worktrees/")
		switch {
		case protectedNames()[part]:
			return true
		case part == ".git" && withGit:
			return true
		case part == "git" && previous == ".config":
			return true
		case part == ".claude" && !inWorktrees:
			return true
		}
		previous = part
	}
	return false
}

// mayBeProtected reports whether a name, in lower case, can make a path protected from commands.
func mayBeProtected(name string) bool {
	return protectedNames()[name] || name == "git" || name == ".claude"
}

// changesGitFolder reports whether a command's text changes a working directory's .git with its config or hooks, and not just some other files in it.
func changesGitFolder(e *effect.Effect, below string) bool {
	return below == ".git" && e.Command != nil && cmdline.Selects(e.Walk, []string{".git", "config", "hooks"})
}

// protectedFromCommands is protected, for a path in a working directory that a running program changes.
func protectedFromCommands(below string) bool {
	holdsWorktrees := strings.HasSuffix(below, ".claude")
	return !holdsWorktrees && !effect.InPackages(below) && protected(below, false)
}

// isNamedControl reports whether a path is one that its repository's config has git run or obey, such as a hook in .githooks.
func (j *judge) isNamedControl(path string) bool {
	dir := j.workdir(path)
	if dir == "" || j.places.Boundary != nil {
		return false // on a team's server git never runs outside the sandbox
	}
	controls, isKnown := j.namedControls[dir]
	if !isKnown {
		if repo, found := gitrepo.Find(dir); found {
			controls = repo.NamedControls(j.places.Home)
		}
		if j.namedControls == nil {
			j.namedControls = map[string][]string{}
		}
		j.namedControls[dir] = controls
	}
	return slices.ContainsFunc(controls, func(control string) bool { return fspath.Within(control, path) })
}
