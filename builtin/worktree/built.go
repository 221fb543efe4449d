package worktree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
)

const (
	builtFolders = `node_modules target build _build dist obj coverage htmlcov __pycache__ .egg-info .tox .nox .gradle .build
		.next .nuxt .svelte-kit .turbo .parcel-cache .dart_tool .zig-cache zig-out .stack-work dist-newstyle`
	builtFiles = `.o .a .so .dylib .dll .exe .class .pyc .pyo .beam .tsbuildinfo .eslintcache .coverage .DS_Store`
	// cacheMarks are files by which a tool says that it made their folder.
	cacheMarks = `CACHEDIR.TAG pyvenv.cfg`
)

// isBuilt reports whether something that git ignores is known to hold nobody's work. In doubt it is not.
func isBuilt(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	listed := func(names string) bool {
		return slices.Contains(strings.Fields(names), info.Name()) || slices.Contains(strings.Fields(names), filepath.Ext(path))
	}
	switch {
	case info.IsDir():
		return listed(builtFolders) || isEmptyOrMarked(path)
	case info.Mode().IsRegular():
		return listed(builtFiles) || info.Mode()&0o100 != 0 && isCompiled(path)
	}
	return info.Mode()&(fs.ModeSymlink|fs.ModeSocket|fs.ModeNamedPipe) != 0
}

func isEmptyOrMarked(dir string) bool {
	for mark := range strings.FieldsSeq(cacheMarks) {
		if _, err := os.Lstat(filepath.Join(dir, mark)); err == nil {
			return true
		}
	}
	folder, err := fspath.Path{Real: dir}.Open(os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// isCompiled knows ELF and Mach-O, whose programs have no extension to go by.
func isCompiled(path string) bool {
	file, err := fspath.Path{Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	magic, _ := io.ReadAll(io.LimitReader(file, 4))
	return slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(magic))
}
