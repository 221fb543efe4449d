package seccomp

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

const maxLinkHops = 40

// name is a path as a call gives it: relative to the folder that dir is a descriptor of, or with no text that descriptor's own file.
type name struct {
	dir  int32
	text string
}

func (p *process) name(dir, address uint64) (name, error) {
	text, err := p.text(address, unix.PathMax)
	return name{dir: int32(dir), text: text}, err
}

// absolute spells a name from this process's root. It returns "" for a pipe or anything else that has no path.
func (p *process) absolute(n name) (string, error) {
	start := "fd/" + strconv.Itoa(int(n.dir))
	switch {
	case strings.HasPrefix(n.text, "/") && !p.chrooted:
		return n.text, nil
	case strings.HasPrefix(n.text, "/"):
		start = "root"
	case n.dir == unix.AT_FDCWD:
		start = "cwd"
	}
	base, err := os.Readlink(p.procFile(start))
	if err != nil || !filepath.IsAbs(base) {
		return "", err
	}
	if n.text == "" {
		return base, nil
	}
	return base + "/" + n.text, nil
}

// lookup finds the entry that a name stands for, or with follow the one that it leads to. It is nil for what is no file on a disk.
func (p *process) lookup(n name, follow bool) (*fspath.Entry, error) {
	path, err := p.absolute(n)
	if path == "" || path == os.DevNull {
		return nil, err
	}
	// Most paths have no link in them, and the kernel can say so in one call.
	if base := filepath.Base(path); base != "." && base != ".." && !isPerProcess(path) {
		e, err := p.hold(strings.TrimRight(path, "/"))
		if err == nil && (!follow || e.Info.Mode.Type() != os.ModeSymlink) {
			return e, nil
		}
		if err != nil && !errors.Is(err, fspath.ErrLink) {
			return nil, err
		}
	}
	path, err = p.resolve(path, follow)
	if path == "" || path == "/" {
		return nil, err
	}
	return p.hold(path)
}

func (p *process) hold(path string) (*fspath.Entry, error) {
	e, err := fspath.Lookup(path)
	if err == nil {
		p.entries = append(p.entries, e)
	}
	return e, err
}

// isPerProcess reports whether a path may lead somewhere else for the caller than for this process.
func isPerProcess(path string) bool {
	return strings.Contains(path, "/proc/") || strings.Contains(path, "/dev/fd/") || strings.Contains(path, "/dev/std")
}

// resolve follows the links in an absolute path as the kernel would for the caller. It returns "" for what has no path.
func (p *process) resolve(path string, followLast bool) (string, error) {
	done, todo := "/", strings.Trim(path, "/")
	for hops := 0; todo != ""; {
		var part string
		part, todo, _ = strings.Cut(todo, "/")
		next := p.own(filepath.Join(done, part))
		target, err := os.Readlink(next)
		isLast := todo == ""
		if err != nil || isLast && !followLast {
			done = next
			continue
		}
		hops++
		if hops > maxLinkHops {
			return "", unix.ELOOP
		}
		if filepath.IsAbs(target) {
			done = "/"
		} else if strings.HasPrefix(next, "/proc/") && strings.Contains(target, ":[") {
			return "", nil // a pipe or a socket
		}
		todo = strings.Trim(target+"/"+todo, "/")
	}
	if fspath.Within("/proc", done) {
		return "", nil
	}
	return done, nil
}

// own turns the caller's name for one of its processes in /proc into this process's name for it.
func (p *process) own(path string) string {
	id, ok := strings.CutPrefix(path, "/proc/")
	if !ok || strings.Contains(id, "/") {
		return path
	}
	if id == "self" || id == "thread-self" {
		return "/proc/" + strconv.Itoa(p.thread)
	}
	// A sandbox numbers its processes anew. A shell's $$ is the caller or one above it.
	for _, ancestor := range Lineage(p.thread) {
		if strings.HasSuffix("\t"+statusField(ancestor, "NStgid"), "\t"+id) {
			return "/proc/" + strconv.Itoa(ancestor)
		}
	}
	return path
}
