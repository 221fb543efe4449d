package cmdline

import (
	"bytes"
	"encoding/binary"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

// maxGitFile bounds what is read of an index.
const maxGitFile = 32 << 20

// gitPrints returns what is known of the output of git with these arguments.
func (a *analyzer) gitPrints(argv []string) stream {
	switch args := strings.Join(argv, " "); {
	case args == "rev-parse HEAD", args == "rev-parse --short HEAD", strings.HasPrefix(args, "merge-base ") && !strings.Contains(args, " -"):
		// A commit's id is no more an option or a path than a number is.
		return stream{known: true, text: digits}
	case a.mayHaveWritten || len(argv) == 0:
	case args == "rev-parse --show-toplevel":
		top := a.repository()
		return stream{known: top != "", text: top}
	case args == "branch --show-current", args == "rev-parse --abbrev-ref HEAD", args == "symbolic-ref --short HEAD":
		branch, ok := strings.CutPrefix(string(a.gitFile(a.repository(), "HEAD")), "ref: refs/heads/")
		if ok && !strings.HasPrefix(branch, ".") && !strings.ContainsAny(branch, "\x00\x01\x02\x03") {
			return stream{known: true, text: branch}
		}
	case argv[0] == "ls-files":
		line := new(program).parse(argv[1:])
		if !slices.ContainsFunc(line.options, func(o option) bool { return !listed("-z -c -m --cached --modified", o.name) }) {
			return stream{known: true, text: a.names(listing{roots: line.operands, tracked: true})}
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

// gitFile returns the content of a file in a work tree's git folder, or nil.
func (a *analyzer) gitFile(top, name string) []byte {
	if top == "" {
		return nil
	}
	read := func(word string) []byte {
		file, info, _ := a.resolve(top, word)
		if info == nil || !info.Mode().IsRegular() || info.Size() > maxGitFile {
			return nil
		}
		a.steps += int(info.Size() >> 12)
		data, _ := os.ReadFile(file.Real) // what cannot be read is not known
		return data
	}
	repo := gitrepo.Locate(top, func(path string) string { return string(read(path)) })
	return read(gitrepo.Join(repo.GitDir, name))
}

// trackedFiles returns, as paths below the current folder, at least the files that git ls-files prints.
func (a *analyzer) trackedFiles(l listing) (paths []string, ok bool) {
	top := a.repository()
	names, ok := indexNames(a.gitFile(top, "index"))
	if !ok || slices.ContainsFunc(l.roots, func(spec string) bool {
		return strings.ContainsAny(spec, `:[\?`) || filepath.IsAbs(spec) || climbs(spec)
	}) {
		return nil, false
	}
	here := strings.TrimPrefix(filepath.ToSlash(a.realDir(a.dir())[len(top):])+"/", "/")
	// The folder itself keeps the list from being empty, which would mean every file.
	paths = []string{"."}
	for _, name := range names {
		if below, ok := strings.CutPrefix(name, here); ok && (l.roots == nil || slices.ContainsFunc(l.roots, func(spec string) bool { return inPathspec(spec, below) })) {
			paths = append(paths, below)
		}
	}
	return paths, true
}

// inPathspec reports whether a name may match a pathspec, in which * also matches slashes.
func inPathspec(spec, name string) bool {
	spec = path.Clean(spec)
	if head, _, wild := strings.Cut(spec, "*"); wild {
		return strings.HasPrefix(name, head) && strings.Contains(name, spec[strings.LastIndex(spec, "*")+1:])
	}
	return spec == "." || fspath.Within(spec, name) || strings.HasPrefix(name, spec+"/")
}

// indexNames returns the paths in a git index of version 2 or 3 with SHA-1 ids. Any other, or one that is split or sparse, is not read.
func indexNames(index []byte) (names []string, ok bool) {
	const header, fixed, checksum, extendedFlag, lengthMask = 12, 62, 20, 0x4000, 0xfff
	if len(index) < header || !listed("DIRC\x00\x00\x00\x02 DIRC\x00\x00\x00\x03", string(index[:8])) {
		return nil, false
	}
	rest := index[header:]
	for range binary.BigEndian.Uint32(index[8:]) {
		if len(rest) < fixed+checksum {
			return nil, false
		}
		start, flags := fixed, int(binary.BigEndian.Uint16(rest[fixed-2:]))
		if flags&extendedFlag != 0 {
			start += 2
		}
		length := bytes.IndexByte(rest[start:], 0)
		end := (start + length + 8) &^ 7
		if length < 1 || length != flags&lengthMask || end > len(rest) {
			return nil, false
		}
		names, rest = append(names, string(rest[start:start+length])), rest[end:]
	}
	// An extension whose name is in lower case changes what the entries mean.
	for len(rest) >= 8+checksum && rest[0] >= 'A' && rest[0] <= 'Z' {
		rest = rest[min(8+uint64(binary.BigEndian.Uint32(rest[4:])), uint64(len(rest))):]
	}
	return names, len(rest) == checksum
}
