package watch

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
)

// UserLimit is how many watches all of the user's programs can have together.
func UserLimit() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text))) // if it is not known, none are to spare
	return limit
}

// InUse counts the watches of those of the user's processes that can be seen.
func InUse() (count int) {
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, process := range processes {
		info, err := fspath.Lstat(process)
		if err == nil && int(info.User) == os.Getuid() {
			count += watchesOf(process)
		}
	}
	return count
}

// watchesOf counts none for what ends meanwhile.
func watchesOf(process string) (count int) {
	descriptors, _ := os.ReadDir(process + "/fd")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(process + "/fd/" + descriptor.Name())
		if target == "anon_inode:inotify" {
			info, _ := os.ReadFile(process + "/fdinfo/" + descriptor.Name())
			count += bytes.Count(info, []byte("inotify wd:"))
		}
	}
	return count
}
