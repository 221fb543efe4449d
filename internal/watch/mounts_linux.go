package watch

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

const mountTable = "/proc/self/mountinfo"

// mounts notices a filesystem being mounted in a tree, of which inotify says nothing.
type mounts struct {
	roots []string
	// fd becomes urgent when the table changes. Without /proc it is -1, which poll ignores.
	fd    int
	known []string
}

func watchMounts(roots []string) *mounts {
	m := &mounts{roots: roots}
	m.fd, _ = unix.Open(mountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	m.known = m.list()
	return m
}

func (m *mounts) changed() bool {
	if n, err := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLPRI}}, 0); err == nil && n == 0 {
		return false
	}
	return !slices.Equal(m.list(), m.known)
}

// list returns the id and place of each mount in or above the roots.
func (m *mounts) list() (found []string) {
	const idField, placeField = 0, 4
	table, _ := os.ReadFile(mountTable)
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, " ")
		if len(fields) <= placeField {
			continue
		}
		place := unescape.Replace(fields[placeField])
		if slices.ContainsFunc(m.roots, func(root string) bool { return fspath.Within(root, place) || fspath.Within(place, root) }) {
			found = append(found, fields[idField]+place)
		}
	}
	return found
}

func (m *mounts) close() { unix.Close(m.fd) }
