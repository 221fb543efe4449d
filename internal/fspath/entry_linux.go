package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// folder is a descriptor opened with O_PATH.
type folder int

const (
	noFolder       folder = unix.AT_FDCWD
	openEntryFlags        = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
)

// Lookup holds the folder of an absolute path. It fails with [ErrLink] if there is a link on the way there.
func Lookup(path string) (*Entry, error) {
	dir, name := filepath.Split(path)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &how)
	if errors.Is(err, unix.ELOOP) {
		err = ErrLink
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	e := &Entry{Path: filepath.Clean(path), folder: folder(fd)}
	e.Info, err = lstatAt(e.folder, name)
	if err != nil {
		e.Close()
		return nil, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	return e, nil
}

// Close lets go of the folder.
func (e *Entry) Close() { unix.Close(int(e.folder)) }

// Name is a path to the entry by way of the folder that is held, for calls that do not follow its last element.
func (e *Entry) Name() string { return descriptorPath(int(e.folder)) + "/" + filepath.Base(e.Path) }

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// LinkAs gives the entry's file another name.
func (e *Entry) LinkAs(path string) error {
	return os.NewSyscallError("link", unix.Linkat(int(e.folder), filepath.Base(e.Path), unix.AT_FDCWD, path, 0))
}

// LinkFrom makes the entry another name of the file at path.
func (e *Entry) LinkFrom(path string) error {
	return os.NewSyscallError("link", unix.Linkat(unix.AT_FDCWD, path, int(e.folder), filepath.Base(e.Path), 0))
}

// Itself calls work with a path that leads to the entry even for a call that follows links. On a link, such a call fails.
func (e *Entry) Itself(work func(path string) error) error {
	fd, err := unix.Openat(int(e.folder), filepath.Base(e.Path), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: e.Path, Err: err}
	}
	defer unix.Close(fd)
	return work(descriptorPath(fd))
}

// Refresh looks at the name again.
func (e *Entry) Refresh() (err error) {
	e.Info, err = lstatAt(e.folder, filepath.Base(e.Path))
	return err
}
