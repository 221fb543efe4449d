package cmdline

import (
	"os"
	"strings"

	"github.com/toolgate/toolgate/internal/gitrepo"
)

// maxGitFile bounds what is read of HEAD, and of the files that lead to it.
const maxGitFile = 4096

// gitPrints returns what is known of the output of git with these arguments.
func (a *analyzer) gitPrints(argv []string) stream {
	switch args := strings.Join(argv, " "); {
	case args == "rev-parse HEAD", args == "rev-parse --short HEAD", strings.HasPrefix(args, "merge-base ") && !strings.Contains(args, " -"):
		// A commit's id is no more an option or a path than a number is.
		return stream{known: true, text: digits}
	case a.mayHaveWritten:
	case args == "rev-parse --show-toplevel":
		top := a.repository()
		return stream{known: top != "", text: top}
	case args == "branch --show-current", args == "rev-parse --abbrev-ref HEAD", args == "symbolic-ref --short HEAD":
		branch, ok := strings.CutPrefix(string(a.gitHead()), "ref: refs/heads/")
		if ok && !strings.HasPrefix(branch, ".") && !strings.ContainsAny(branch, "\x00\x01\x02\x03") {
			return stream{known: true, text: branch}
		}
	}
	return stream{}
}

// repository returns the top of the work tree that the shell is in, or "".
func (a *analyzer) repository() string {
	if hasGap(a.dir()) || a.env.Get("GIT_DIR")+a.env.Get("GIT_INDEX_FILE")+a.env.Get("GIT_WORK_TREE") != "" {
		return ""
	}
	return gitrepo.FindTop(a.realDir(a.dir()))
}

// gitHead returns the content of the HEAD of the work tree that the shell is in, or nil.
func (a *analyzer) gitHead() []byte {
	top := a.repository()
	if top == "" {
		return nil
	}
	read := func(word string) []byte {
		file, info, _ := a.resolve(top, word)
		if info == nil || !info.Mode().IsRegular() || info.Size() > maxGitFile {
			return nil
		}
		data, _ := os.ReadFile(file.Real) // what cannot be read is not known
		return data
	}
	repo := gitrepo.Locate(top, func(path string) string { return string(read(path)) })
	return read(gitrepo.Join(repo.GitDir, "HEAD"))
}
