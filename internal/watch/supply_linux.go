package watch

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

// UserLimit is how many watches all of the user's programs can have together.
func UserLimit() int {
	limit, _ := readNumber("/proc/sys/fs/inotify/max_user_watches") // if it is not known, none are to spare
	// A container can have a lower limit of its own.
	ofNamespace, err := readNumber("/proc/sys/user/max_inotify_watches")
	if err != nil {
		return limit
	}
	return min(limit, ofNamespace)
}

func readNumber(path string) (int, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// HasSpareInstance reports whether one more Watcher could start. Each takes an inotify instance, and a user has few.
func HasSpareInstance() bool {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return false
	}
	unix.Close(fd)
	return true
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
