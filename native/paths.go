package native

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

// This file finds the files that a client may take a name for. Clients tidy a name before they open it, each in its own way.

// paths returns the path as it is written, and then each other that the client may make of it.
func (c *call) paths(request *tool.Call, name string) (paths []fspath.Path, err error) {
	// Cleaning cancels "link/..", which the kernel follows.
	readings := []string{name, filepath.Clean(name), filepath.Clean(strings.TrimSpace(name))}
	if c.client.readings != nil {
		more, err := c.client.readings(c, request, name)
		if err != nil {
			return nil, err
		}
		readings = append(readings, more...)
	}
	for _, reading := range slices.Compact(readings) {
		path, err := request.Path(reading)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(paths, func(other fspath.Path) bool { return other.Real == path.Real }) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// statOf returns nil if a name stands for no file.
func statOf(request *tool.Call, name string) os.FileInfo {
	path, err := request.Path(name)
	if err != nil {
		return nil
	}
	info, _ := os.Stat(path.Real)
	return info
}

// Gemini CLI drops a leading @ and decodes %XX. If the file to edit is not there, it takes one of that name from any folder.
func geminiReadings(c *call, request *tool.Call, name string) ([]string, error) {
	isMissing := statOf(request, name) == nil
	if c.action == edits && isMissing && !filepath.IsAbs(name) && c.text("old_string") != "" {
		return nil, fmt.Errorf("there is no %s in %s; give the file's whole path", name, request.Dir())
	}
	if rest, hasAt := strings.CutPrefix(name, "@"); hasAt && isMissing {
		name = strings.TrimLeft(rest, `/\`)
	}
	readings := []string{filepath.Clean(name)}
	for {
		decoded, err := url.PathUnescape(name)
		if err != nil || decoded == name {
			return readings, nil
		}
		name = decoded
		readings = append(readings, filepath.Clean(name))
	}
}

// Told to search what is no folder, opencode searches the folder around it.
func opencodeReadings(c *call, request *tool.Call, name string) ([]string, error) {
	if c.action != searches {
		return nil, nil
	}
	if info := statOf(request, name); info != nil && info.IsDir() {
		return nil, nil
	}
	return []string{filepath.Dir(filepath.Clean(name))}, nil
}
