package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/tool"
)

const (
	gitTimeout   = 10 * time.Second
	maxGitOutput = 32 << 20
	maxPathspecs = 200
)

// userExcludes prints the excludes file that ours takes the place of.
const userExcludes = `cat -- "$(git config --path --get core.excludesFile || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")"`

// gitView keeps git working among hidden files. A hidden file that git tracks would break
// diff and stash, while git show prints it anyway; one that it does not would break add -A.
type gitView struct {
	// state describes the hidden files, and stamps the files that the answers below also depend on.
	state, stamps string
	dependsOn     []string
	// committed are hidden files whose content is that of HEAD.
	committed map[string]bool
	// uncommitted are the other hidden files, and folders, that git tracks.
	uncommitted []string
	// excludes is a file that makes git ignore the other hidden ones, or "".
	excludes string
}

// reconcile makes committed files read-only instead of hidden, and has git ignore the rest.
func (g *gitView) reconcile(init *initProcess, l *layout, env tool.Env, scratch *scratch) (tool.Env, error) {
	writables := paths(l.Places, writable)
	masked := slices.DeleteFunc(paths(l.Places, hidden), func(path string) bool { return !insideAny(writables, path) })
	if state := stamp(masked); state != g.state || stamp(g.dependsOn) != g.stamps {
		if err := g.ask(init, l, env, masked, scratch); err != nil {
			return nil, err
		}
		g.state = state
	}
	for i, p := range l.Places {
		if g.committed[p.Path] {
			l.Places[i].Use = readOnly
			l.committed = append(l.committed, p.Path)
		}
	}
	l.uncommitted = g.uncommitted
	if g.excludes == "" {
		return env, nil
	}
	return env.WithGitSetting("core.excludesFile", g.excludes), nil
}

// ask runs git inside the sandbox, where a repository's config can do no harm. If git fails, everything stays hidden.
func (g *gitView) ask(init *initProcess, l *layout, env tool.Env, masked []string, scratch *scratch) error {
	*g = gitView{committed: map[string]bool{}}
	if len(masked) == 0 {
		return nil
	}
	writables := paths(l.Places, writable)
	byTop, tops := map[string][]string{}, map[string]string{}
	for _, path := range masked {
		dir := filepath.Dir(path)
		if _, known := tops[dir]; !known {
			tops[dir] = gitrepo.FindTop(dir)
		}
		top := tops[dir]
		if top == "" {
			// The next command may well be git init.
			top = writables[slices.IndexFunc(writables, func(dir string) bool { return fspath.Within(dir, path) })]
		}
		name, _ := filepath.Rel(top, path)
		byTop[top] = append(byTop[top], name)
	}
	var excludes strings.Builder
	for top, names := range byTop {
		if excludes.Len() == 0 {
			excludes.WriteString(output(init, l, Command{Argv: []string{"/bin/sh", "-c", userExcludes}, Env: env, Dir: top}) + "\n")
		}
		if repo, ok := gitrepo.Find(top); ok {
			g.dependsOn = append(g.dependsOn, filepath.Join(repo.GitDir, "index"))
		} else {
			g.dependsOn = append(g.dependsOn, filepath.Join(top, ".git", "index"))
		}
		for _, name := range names {
			excludes.WriteString(ignorePattern(name) + "\n")
		}
		g.sortTracked(init, l, env, top, names)
	}
	g.stamps = stamp(g.dependsOn)
	// Running commands may be reading the old file.
	g.excludes = filepath.Join(scratch.dir, "git-excludes")
	if err := os.WriteFile(g.excludes+".new", []byte(excludes.String()), 0o644); err != nil {
		return err
	}
	return os.Rename(g.excludes+".new", g.excludes)
}

// sortTracked finds which of the names HEAD has, and whether with the same content.
func (g *gitView) sortTracked(init *initProcess, l *layout, env tool.Env, top string, names []string) {
	git, err := env.LookPath("git")
	if err != nil {
		return
	}
	// Git compares each entry with each name, and a command line has its limit.
	argv := []string{git, "--literal-pathspecs", "ls-tree", "-z", "-r", "-t", "HEAD"}
	if len(names) <= maxPathspecs {
		argv = slices.Concat(argv[:4], []string{"HEAD", "--"}, names)
	}
	slices.Sort(names)
	for line := range strings.SplitSeq(output(init, l, Command{Argv: argv, Env: env, Dir: top}), "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		if _, masked := slices.BinarySearch(names, name); !masked {
			continue
		}
		if path := filepath.Join(top, name); isBlob(path, about[strings.LastIndexByte(about, ' ')+1:]) {
			g.committed[path] = true
		} else {
			g.uncommitted = append(g.uncommitted, path)
		}
	}
}

// isBlob reports whether git's id names the file's content.
func isBlob(path, id string) bool {
	file, err := fspath.Path{Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return gitrepo.IsObject(id, "blob", info.Size(), file)
}

// output runs a command in the sandbox, and returns what it printed.
func output(init *initProcess, l *layout, c Command) string {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	text := proc.Buffer{Limit: maxGitOutput}
	_, drain, _ := run(ctx, func(c Command) (*Process, error) { return init.start(l, c) }, c, nil, &text, io.Discard)
	drain()
	return string(text.Data)
}

func ignorePattern(name string) string {
	return "/" + ignoreEscapes().Replace(name)
}

var ignoreEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
})

// stamp changes when one of the files does.
func stamp(paths []string) string {
	var all []byte
	for _, path := range paths {
		all = append(all, path...)
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			all = fmt.Append(all, " ", info.Size(), info.ModTime().UnixNano())
		}
		all = append(all, 0)
	}
	return string(all)
}
