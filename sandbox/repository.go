package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
)

// repository is a git work tree.
type repository struct {
	top string
	// dir is the tree's own git folder, and common the one that holds the objects.
	dir, common string
}

// findRepository finds the work tree that holds dir. Its git folder becomes writable, and a
// command can write a .git file or link that points anywhere, so the folder must point back.
func findRepository(dir string) (repository, bool) {
	top, ok := findTop(dir)
	if !ok {
		return repository{}, false
	}
	pointer := filepath.Join(top, ".git")
	repo := repository{top: top, dir: pointer, common: pointer}
	if info, err := os.Lstat(pointer); err != nil || info.IsDir() {
		return repo, err == nil
	}
	repo.dir = resolve(top, strings.TrimPrefix(readSmall(pointer), "gitdir: "))
	repo.common = repo.dir
	if parent := filepath.Dir(repo.dir); filepath.Base(parent) == "worktrees" {
		repo.common = filepath.Dir(parent)
		ok = resolve(repo.dir, readSmall(filepath.Join(repo.dir, "gitdir"))) == pointer
	} else {
		ok = resolve(repo.dir, repo.setting("worktree")) == top
	}
	return repo, ok && repo.dir != "" && readSmall(filepath.Join(repo.common, "HEAD")) != ""
}

func findTop(dir string) (string, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// setting reads a key of the repository's own config whose name no other section uses.
// Asking git is no option here: outside the sandbox, a config can make it run programs.
func (r repository) setting(key string) string {
	return configValue(readSmall(filepath.Join(r.common, "config")), key)
}

// configValue returns the last value of a key in the text of a git config.
func configValue(config, key string) (value string) {
	config = strings.ReplaceAll(config, "\r\n", "\n")
	for config != "" {
		line, rest, _ := strings.Cut(config, "\n")
		name, _, assigns := strings.Cut(line, "=")
		// A key can follow its section's header on one line.
		if bare := name[strings.LastIndexByte(name, ']')+1:]; assigns && !strings.ContainsAny(name, "#;") && strings.EqualFold(strings.TrimSpace(bare), key) {
			value, rest = parseValue(config[len(name)+1:])
		}
		config = rest
	}
	return value
}

// parseValue reads a value, which can have quotes, escapes, a comment and further lines.
func parseValue(text string) (value, rest string) {
	var kept []byte
	quoted, end := false, 0 // end leaves out the spaces that trail
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(kept[:end]), rest
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ' ' || c == '\t'):
			if len(kept) > 0 {
				kept = append(kept, c)
			}
			continue
		case c != '\\':
			kept = append(kept, c)
		case i+1 < len(text):
			i++
			if n := strings.IndexByte(`ntb\"`, text[i]); n >= 0 {
				kept = append(kept, "\n\t\b\\\""[n])
			}
		}
		end = len(kept)
	}
	return string(kept[:end]), ""
}

// hookFolders lists where core.hooksPath leads.
func (r repository) hookFolders() []string {
	home, _ := os.UserHomeDir() // with none, a path from ~ leads nowhere
	if folder, err := fspath.Resolve(r.top, home, r.setting("hooksPath")); err == nil && folder.Real != "" && !fspath.Within(folder.Real, r.top) {
		return []string{folder.Real}
	}
	return nil
}

// isGitControl reports whether a path inside a git folder decides what git runs.
func isGitControl(inner string) bool {
	dir, name := filepath.Split(inner)
	switch name {
	case "config", "config.worktree", "commondir", "hooks":
		dir = strings.TrimSuffix(dir, "/")
		return dir == "" || mayHoldGitControls(dir) && filepath.Base(dir) != "modules" && filepath.Base(dir) != "worktrees"
	}
	return false
}

// mayHoldGitControls reports whether a folder inside a git folder leads to that of a submodule or a worktree.
func mayHoldGitControls(inner string) bool {
	first, _, _ := strings.Cut(inner, "/")
	if first != "modules" && first != "worktrees" {
		return false
	}
	switch filepath.Base(inner) {
	case "objects", "refs", "logs", "lfs", "hooks":
		return filepath.Dir(inner) == first // a submodule or worktree of that name
	}
	return true
}

// gitOwner is the git folder that a control file belongs to. A .git file stands for itself.
func gitOwner(path string) string {
	if filepath.Base(path) == ".git" {
		return path
	}
	return filepath.Dir(path)
}

// resolve returns the real path of name, or "" if there is none.
func resolve(dir, name string) string {
	path, _ := fspath.Resolve(dir, "", name)
	return path.Real
}

// readSmall returns the start of a file's text, trimmed. It follows no link and waits on no FIFO.
func readSmall(path string) string {
	file, err := fspath.Path{Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return strings.TrimSpace(string(text))
}
