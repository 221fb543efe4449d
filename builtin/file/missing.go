package file

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func notFound(call *tool.Call, path fspath.Path) error {
	if other, ok := lookalike(call, path); ok {
		return fmt.Errorf("%s does not exist; did you mean %+q, which has another kind of space?", path.Given, other.Given)
	}
	return fmt.Errorf("%s does not exist (the current directory is %s); Glob finds files by name", path.Given, call.Conversation.Dir())
}

// lookalike finds the one readable file whose name differs from path only in its
// kinds of space, such as the no-break space in the name of a macOS screenshot.
func lookalike(call *tool.Call, path fspath.Path) (fspath.Path, bool) {
	// A preview has no guard, and so looks at nothing else.
	if call.Guard == nil || !strings.ContainsFunc(path.Given, unicode.IsSpace) {
		return path, false
	}
	name, ok := respell(path.Given)
	if !ok || name == path.Given {
		return path, false
	}
	other, err := call.Path(name)
	return other, err == nil && call.Guard.Check(effect.Reads(other)) == nil
}

func respell(path string) (string, bool) {
	if _, err := os.Lstat(path); err == nil || path == filepath.Dir(path) {
		return path, true
	}
	dir, ok := respell(filepath.Dir(path))
	if !ok {
		return "", false
	}
	entries, _ := os.ReadDir(dir + string(filepath.Separator)) // a folder that cannot be listed offers nothing
	var matches []string
	for _, entry := range entries {
		if plainSpaces(entry.Name()) == plainSpaces(filepath.Base(path)) {
			matches = append(matches, filepath.Join(dir, entry.Name()))
		}
	}
	if len(matches) != 1 {
		return "", false
	}
	return matches[0], true
}

func plainSpaces(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, name)
}
