//go:build !linux

package fspath

import (
	"io/fs"
	"os"
	"syscall"
)

// openWithoutLinks checks and then opens: without openat2 a small race remains.
func openWithoutLinks(path string, flag int, perm fs.FileMode) (*os.File, error) {
	if now, err := (*Boundary)(nil).followLinks(path); err != nil || now != path {
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrLink}
	}
	return os.OpenFile(path, flag|syscall.O_NONBLOCK, perm)
}
