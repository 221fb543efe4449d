package frontmatter

import (
	"io/fs"
	"os"
	"strings"
)

// A folder of such files can be a link to anywhere, so a walk is bounded.
const (
	maxDepth   = 4
	maxEntries = 5000
)

// Files lists the Markdown files under dir, which need not exist, by relative names with slashes.
func Files(dir string) (names []string) {
	seen := 0
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		seen++
		switch {
		case seen > maxEntries:
			return fs.SkipAll
		case err != nil:
		case entry.IsDir() && strings.Count(name, "/") >= maxDepth:
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(name, ".md"):
			names = append(names, name)
		}
		return nil
	})
	return names
}
