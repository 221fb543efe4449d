package tree

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// File is an open regular file. It is a bare descriptor: for the small files that
// most are, the bookkeeping of an os.File costs as much as reading them.
type File struct {
	Info
	fd int
}

// Open opens the file at a real path, and fails if a link has been put along it.
func Open(path string) (File, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := uninterrupted(func() (int, error) { return unix.Openat2(unix.AT_FDCWD, path, &how) })
	if err != nil {
		return File{}, err
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return File{}, fs.ErrInvalid
	}
	return File{infoOf(&stat), fd}, nil
}

// Stat looks at a path without following a link at its end.
func Stat(path string) (Info, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return infoOf(&stat), err
}

// Stats looks at many files. It holds their folder open, which saves the kernel a walk along each path. Close must follow.
type Stats struct {
	dir string
	fd  int
}

// Stamp is the zero value for a file that cannot be looked at.
func (s *Stats) Stamp(dir, name string) Stamp {
	if dir != s.dir {
		s.Close()
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return Stamp{}
		}
		s.dir, s.fd = dir, fd
	}
	var stat unix.Stat_t
	if unix.Fstatat(s.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return Stamp{}
	}
	return infoOf(&stat).Stamp
}

// Close lets go of the folder.
func (s *Stats) Close() {
	if s.dir != "" {
		unix.Close(s.fd)
		s.dir = ""
	}
}

func infoOf(stat *unix.Stat_t) Info {
	return Info{Stamp{stat.Size, stat.Ctim.Nano(), stat.Ino}, stat.Mtim.Nano()}
}

// readAt returns 0 at the end of the file.
func (f *File) readAt(buffer []byte, offset int64) (int, error) {
	return uninterrupted(func() (int, error) { return unix.Pread(f.fd, buffer, offset) })
}

// Close closes the file.
func (f *File) Close() { unix.Close(f.fd) }

func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
