package config

import (
	"fmt"
	"path/filepath"
	"strings"
)

// resolvePaths makes the paths in a layer absolute, and adds its credential files to sandbox.filesystem.denyRead.
func (l layer) resolvePaths(t tree, places Places) {
	for _, key := range []string{
		"permissions.additionalDirectories", "sandbox.network.allowUnixSockets",
		"sandbox.filesystem.allowWrite", "sandbox.filesystem.allowRead",
	} {
		paths, _ := lookup(t, strings.Split(key, ".")...).([]any)
		for i, path := range paths {
			paths[i] = places.absolute(places.Workspace, path.(string))
		}
	}
	credentials, _ := lookup(t, "sandbox", "credentials", "files").([]any)
	for _, file := range credentials {
		appendTo(t, []string{"sandbox", "filesystem", "denyRead"}, file.(tree)["path"])
	}
	l.resolveDenied(t, places, "denyRead", "Read")
	l.resolveDenied(t, places, "denyWrite", "Edit")
}

// resolveDenied resolves one of the sandbox's deny lists. The sandbox takes only fixed
// paths from there, so an entry with a wildcard also becomes a deny rule for tool.
func (l layer) resolveDenied(t tree, places Places, list, tool string) {
	key := []string{"sandbox", "filesystem", list}
	written, _ := lookup(t, key...).([]any)
	bases := []string{places.Workspace}
	if l.claude && l.base != "" {
		bases = append(bases, l.base) // Claude Code starts from ~/.claude in the user's file, so both are denied
	}
	remove(t, key...)
	for _, item := range written {
		entry := item.(string)
		for i, base := range bases {
			path := places.absolute(base, strings.TrimSuffix(entry, "/**"))
			isRelative := !filepath.IsAbs(entry) && !strings.HasPrefix(entry, "~")
			if i > 0 && !isRelative {
				continue
			}
			appendTo(t, key, path)
			if folder, pattern := splitAtWildcard(entry); pattern != "" {
				appendTo(t, []string{"permissions", "deny"}, Rule{
					Text:   fmt.Sprintf("%s(/%s)", tool, pattern),
					Source: l.doc.name,
					Line:   l.doc.lines.find("sandbox", "filesystem", list, entry),
					Base:   places.absolute(base, folder),
				})
			}
		}
	}
}

// splitAtWildcard splits a path before its first part that has a wildcard. A final /** is none: it means the folder.
func splitAtWildcard(path string) (folder, pattern string) {
	path = strings.TrimSuffix(path, "/**")
	wildcard := strings.IndexAny(path, "*?[")
	if wildcard < 0 {
		return path, ""
	}
	start := strings.LastIndexByte(path[:wildcard], '/') + 1
	return path[:start], path[start:]
}
