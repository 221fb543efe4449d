//go:build unix

package fspath

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

func lstatAt(dir folder, name string) (Info, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(dir), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return Info{}, nil
	}
	if err != nil {
		return Info{}, err
	}
	return Info{
		Exists: true, Mode: fileMode(uint32(stat.Mode)), Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), //nolint:unconvert // the types differ by system
		Device: uint64(stat.Dev), Inode: stat.Ino, Links: uint64(stat.Nlink), User: stat.Uid, Group: stat.Gid, //nolint:unconvert // likewise
	}, nil
}

func fileMode(raw uint32) fs.FileMode {
	mode := fs.FileMode(raw).Perm()
	switch raw & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	default:
		mode |= fs.ModeIrregular
	}
	if raw&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if raw&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if raw&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return mode
}
