package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/fspath"
)

// folder is an open directory that was reached through no link.
type folder struct {
	*os.Root
	handle *os.File
	unlock func()
	// exclusive is set while the lock keeps out other processes too.
	exclusive bool
}

func openFolder(path string) (*folder, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", path)
	}
	handle, err := fspath.Path{Given: path, Real: path}.Open(os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	root, err := rootAt(handle)
	if err != nil {
		handle.Close()
		return nil, err
	}
	return &folder{Root: root, handle: handle, unlock: func() {}}, nil
}

// rootAt opens the handle's directory again, as a Root can only be opened by name.
func rootAt(handle *os.File) (*os.Root, error) {
	want, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(handle.Name())
	if err != nil {
		return nil, err
	}
	if got, err := root.Stat("."); err != nil || !os.SameFile(got, want) {
		root.Close()
		return nil, fmt.Errorf("%s: %w", handle.Name(), ErrChanged)
	}
	return root, nil
}

func makeFolder(path string, perm fs.FileMode) (*folder, error) {
	found, err := openFolder(path)
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return found, err
	}
	parent, err := makeFolder(filepath.Dir(path), perm)
	if err != nil {
		return nil, err
	}
	defer parent.close()
	if err := parent.Mkdir(filepath.Base(path), perm); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("making %s: %w", path, errors.Unwrap(err))
	}
	return openFolder(path)
}

func (f *folder) close() {
	f.unlock()
	f.handle.Close()
	f.Close()
}
