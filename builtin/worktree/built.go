package worktree

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
)

// This file tells build output from somebody's work, among what git ignores. In doubt, it is work.
// A name that people use too, such as build or dist, proves nothing: such a folder is judged by each thing in it.

const (
	// cacheFolders are names that only a tool gives, to a folder that it alone fills.
	cacheFolders = `htmlcov .tox .nox .gradle .next .nuxt .svelte-kit .turbo .parcel-cache .dart_tool .zig-cache .stack-work
		dist-newstyle .pytest_cache .mypy_cache .ruff_cache`
	// venvEntries are what Python's tools put at the top of a virtual environment.
	venvEntries = `pyvenv.cfg CACHEDIR.TAG .gitignore .lock bin etc include lib lib64 man share Include Lib Scripts`
	// cacheExtensions end files of text or data, and compiledExtensions files that must also be binary.
	cacheExtensions    = `.tsbuildinfo .eslintcache .coverage .DS_Store`
	compiledExtensions = `.o .a .so .dylib .dll .exe .class .pyc .pyo .beam`

	// cacheTag marks a folder whose content can be made again: see https://bford.info/cachedir/.
	cacheTag = "CACHEDIR.TAG"
)

func listed(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

// firstWorkIn returns a path at or under an ignored one that may be somebody's work, or "" if all is build output.
// edited lists the files that Edit and Write changed, which are work wherever they are.
func firstWorkIn(path string, edited []string) string {
	for _, file := range edited {
		if fspath.Within(path, file) && exists(file) {
			return file
		}
	}
	return firstUnbuilt(path)
}

func firstUnbuilt(path string) string {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return path
	case info.IsDir():
		return firstUnbuiltInFolder(path)
	case info.Mode().IsRegular() && isBuiltFile(path, info):
		return ""
	case info.Mode()&(fs.ModeSymlink|fs.ModeSocket|fs.ModeNamedPipe) != 0:
		return ""
	}
	return path
}

func firstUnbuiltInFolder(dir string) string {
	name := filepath.Base(dir)
	if listed(cacheFolders, name) || filepath.Ext(name) == ".egg-info" {
		return ""
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return dir
	}
	isToolsOwn := toolsEntries(dir)
	for _, entry := range entries {
		if isToolsOwn(entry) {
			continue
		}
		if work := firstUnbuilt(filepath.Join(dir, entry.Name())); work != "" {
			return work
		}
	}
	return ""
}

// toolsEntries returns a test for the entries that the tool which made dir, if any did, puts there.
func toolsEntries(dir string) func(fs.DirEntry) bool {
	switch {
	case exists(filepath.Join(dir, "pyvenv.cfg")):
		return func(entry fs.DirEntry) bool { return listed(venvEntries, entry.Name()) }
	case filepath.Base(dir) == "node_modules", exists(filepath.Join(dir, cacheTag)):
		return func(entry fs.DirEntry) bool {
			return entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || entry.Name() == cacheTag
		}
	}
	return func(fs.DirEntry) bool { return false }
}

func isBuiltFile(path string, info fs.FileInfo) bool {
	extension := filepath.Ext(path)
	switch {
	case listed(cacheExtensions, extension):
		return true
	case listed(compiledExtensions, extension):
		return bytes.IndexByte(startOf(path), 0) >= 0
	}
	isExecutable := info.Mode()&0o100 != 0
	return isExecutable && isNativeProgram(startOf(path))
}

// isNativeProgram knows ELF and Mach-O, whose programs have no extension to go by.
func isNativeProgram(start []byte) bool {
	return slices.ContainsFunc([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, func(magic string) bool {
		return bytes.HasPrefix(start, []byte(magic))
	})
}

// startOf returns a file's first bytes, or none if it cannot be read.
func startOf(path string) []byte {
	file, err := fspath.Path{Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	return start
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
