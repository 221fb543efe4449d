package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Places are the folders that settings and state are found in.
type Places struct {
	// Workspace is a real path, or "" while no project is known.
	Workspace string
	Home      string
	ConfigDir string
	// StateDir is "" when there is neither a home nor a flag to derive it from.
	StateDir  string
	ClaudeDir string
	// ClaudeManagedDir and ManagedDir hold an administrator's settings.
	ClaudeManagedDir string
	ManagedDir       string
}

// FindPlaces reads the usual variables. A stateDir of "" means the default.
func FindPlaces(workspace, stateDir string) Places {
	home, _ := os.UserHomeDir()
	under := func(variable string, fallback ...string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return dir
		}
		return join(home, fallback...)
	}
	places := Places{
		Workspace:        workspace,
		Home:             home,
		ConfigDir:        join(under("XDG_CONFIG_HOME", ".config"), "toolgate"),
		StateDir:         cmp.Or(stateDir, os.Getenv("TOOLGATE_STATE_DIR"), join(under("XDG_STATE_HOME", ".local", "state"), "toolgate")),
		ClaudeDir:        under("CLAUDE_CONFIG_DIR", ".claude"),
		ClaudeManagedDir: "/etc/claude-code",
		ManagedDir:       "/etc/toolgate",
	}
	switch runtime.GOOS {
	case "darwin":
		places.ClaudeManagedDir = "/Library/Application Support/ClaudeCode"
	case "windows":
		places.ClaudeManagedDir, places.ManagedDir = `C:\Program Files\ClaudeCode`, `C:\Program Files\toolgate`
	}
	return places
}

// LocalSettings is the file that "always" writes to.
func (p Places) LocalSettings() string {
	return join(p.Workspace, ".toolgate", "settings.local.json")
}

// Scope says which file lists a server.
type Scope string

// The scopes, lowest first. A server in a later one replaces its namesake.
const (
	ScopeUser    Scope = "user"
	ScopeProject Scope = "project"
	ScopeLocal   Scope = "local"
	ScopeFlag    Scope = "flag"
)

// ServerFile is the file that lists a scope's servers, or "" if there is none.
func (p Places) ServerFile(scope Scope) string {
	switch scope {
	case ScopeUser:
		return join(p.ConfigDir, "mcp.json")
	case ScopeProject:
		return join(p.Workspace, ".mcp.json")
	case ScopeLocal:
		return join(p.Workspace, ".toolgate", "mcp.json")
	default:
		return ""
	}
}

// absolute interprets a path from a settings file.
func (p Places) absolute(base, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(p.Home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// within reports whether path is dir or lies under it. Nothing lies under an unknown folder.
func within(dir, path string) bool {
	below, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(below)
}

// resolveLinks returns a path as it is if it does not exist.
func resolveLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return target
	}
	return path
}

// join is filepath.Join, but returns "" for a folder that is not known, and never a relative path.
func join(dir string, parts ...string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, filepath.Join(parts...))
}
