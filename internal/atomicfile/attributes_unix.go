//go:build linux || darwin

package atomicfile

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func hasOtherNames(info fs.FileInfo) bool {
	return info.Sys().(*syscall.Stat_t).Nlink > 1
}

// copyAttributes carries over the owner, the extended attributes (ACLs among them) and the mode.
func copyAttributes(to, from *os.File, info fs.FileInfo) error {
	owner := info.Sys().(*syscall.Stat_t)
	made, err := to.Stat()
	if err != nil {
		return err
	}
	if now := made.Sys().(*syscall.Stat_t); now.Uid != owner.Uid || now.Gid != owner.Gid {
		if to.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			return fs.ErrPermission
		}
	}
	source, target := int(from.Fd()), int(to.Fd())
	names := attributeNames(source)
	for _, inherited := range attributeNames(target) {
		if !slices.Contains(names, inherited) {
			_ = unix.Fremovexattr(target, inherited) // a security label cannot be removed
		}
	}
	for _, name := range names {
		value, err := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(source, name, buffer) })
		if err != nil || unix.Fsetxattr(target, name, value, 0) != nil {
			return fs.ErrPermission
		}
	}
	if made.Mode() == info.Mode() && len(names) == 0 {
		return nil
	}
	return to.Chmod(info.Mode())
}

func attributeNames(fd int) []string {
	list, _ := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

// sized makes a call that reports the size it needs when given no buffer.
func sized(call func([]byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	size, err = call(buffer)
	if err != nil {
		return nil, err
	}
	return buffer[:size], nil
}
