package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

// maxExcluded is how many files a suggested command names.
const maxExcluded = 20

// gitAdvice gives the commands that work among hidden files that git tracks. Git stops at the first that it
// has met, but they must name all. No stand-in would do: programs would take it for the person's own file.
func gitAdvice(met string, tracked []string) string {
	top := gitrepo.FindTop(filepath.Dir(met))
	all := slices.DeleteFunc(slices.Clone(tracked), func(path string) bool { return !fspath.Within(top, path) })
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	cause := "Git failed because it must read " + nameSome(all) + ", which it tracks and the sandbox hides. "
	if len(all) == 0 || len(all) > maxExcluded {
		return cause + "Name the files you mean, as in git add FILE and git stash push -- FILE, and commit without -a."
	}
	var files, folders string
	for _, path := range all {
		name, _ := filepath.Rel(top, path)
		exclusion := " ':(top,literal,exclude)" + strings.ReplaceAll(name, "'", `'\''`) + "'"
		// git add passes over a hidden folder by itself, and refuses to hear of one that it ignores.
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			folders += exclusion
		} else {
			files += exclusion
		}
	}
	return cause + fmt.Sprintf("Leave it out, and its changes stay on disk: `git add -A -- :/%s` and then commit without -a, or `git stash push -- :/%s`. git diff takes the same paths.", files, files+folders)
}
