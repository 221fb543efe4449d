package ignore

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// The names that build tools give to what they make. They count only where git ignores them.
var (
	buildFolders = strings.Fields(`node_modules target build _build dist out bin obj coverage htmlcov __pycache__ .venv venv .tox .nox
		.gradle .build .next .nuxt .svelte-kit .turbo .parcel-cache .cache .dart_tool .zig-cache .stack-work dist-newstyle
		.pytest_cache .mypy_cache .ruff_cache`)
	buildExtensions = strings.Fields(`.o .a .d .so .dylib .dll .exe .class .pyc .pyo .beam .test .tsbuildinfo .eslintcache .egg-info`)
)

// BuildOutput tells what a build can make again from other files. It reads each folder's rules once.
// It is not safe for concurrent use.
type BuildOutput struct {
	loader  *Loader
	folders map[string]*folderState
}

type folderState struct {
	// rules apply to the folder's entries. They are not needed in a folder that is ignored itself.
	rules Rules
	// ignored and built hold for the folder and all in it.
	ignored, built bool
}

// NewBuildOutput returns one that has read nothing.
func NewBuildOutput(user User) *BuildOutput {
	return &BuildOutput{loader: NewLoader(user), folders: map[string]*folderState{}}
}

// Holds reports whether git ignores the file at a real path, and its name or its mode is that of build output.
func (b *BuildOutput) Holds(path string, mode fs.FileMode) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	folder := b.folder(dir)
	isProgram := mode.IsRegular() && mode&0o100 != 0 && filepath.Ext(name) == ""
	if !folder.built && !isProgram && !slices.Contains(buildExtensions, filepath.Ext(name)) {
		return false
	}
	return b.IsIgnored(path, mode)
}

// IsIgnored reports whether git ignores what is at a real path.
func (b *BuildOutput) IsIgnored(path string, mode fs.FileMode) bool {
	folder := b.folder(filepath.Dir(path))
	return folder.ignored || folder.rules.Ignores(filepath.Dir(path), filepath.Base(path), mode.IsDir())
}

func (b *BuildOutput) folder(dir string) *folderState {
	if known := b.folders[dir]; known != nil {
		return known
	}
	state := &folderState{}
	if parent, name := filepath.Dir(dir), filepath.Base(dir); parent != dir {
		above := b.folder(parent)
		state.rules = above.rules
		state.ignored = above.ignored || above.rules.Ignores(parent, name, true)
		looksBuilt := slices.Contains(buildFolders, name) || slices.Contains(buildExtensions, filepath.Ext(name))
		state.built = above.built || looksBuilt && above.rules.inRepo
	}
	if !state.ignored {
		state.rules = b.loader.enterUnlisted(state.rules, dir)
	}
	b.folders[dir] = state
	return state
}
