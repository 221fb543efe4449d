package atomicfile

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/toolgate/toolgate/internal/fspath"
)

// OpenRegular opens a file for reading, and refuses at once what is not an ordinary file.
func OpenRegular(path fspath.Path) (*os.File, fs.FileInfo, error) {
	if err := path.CheckBoundary(); err != nil {
		return nil, nil, err
	}
	// Merely opening a device or a pipe can have effects, so look first.
	if info, err := os.Lstat(path.Real); err == nil && info.Mode()&fs.ModeSymlink == 0 && !info.Mode().IsRegular() {
		return nil, nil, irregular(path, info)
	}
	file, err := path.Open(os.O_RDONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = irregular(path, info)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func irregular(path fspath.Path, info fs.FileInfo) error {
	if info.IsDir() {
		return fmt.Errorf("%s is a directory, not a file; Glob lists what it holds", path.Given)
	}
	return fmt.Errorf("%s is a pipe, socket or device, not a regular file", path.Given)
}

// ReadWhole returns the content of an ordinary file of at most limit bytes.
func ReadWhole(path fspath.Path, limit int64) ([]byte, error) {
	file, info, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, info, limit)
}

// ReadAll reads the rest of a file, unless it holds more than limit bytes.
func ReadAll(file *os.File, info fs.FileInfo, limit int64) ([]byte, error) {
	if info.Size() <= limit {
		// The size is only a hint: files grow, and those in /proc report none.
		buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if n, err := buffer.ReadFrom(io.LimitReader(file, limit+1)); n <= limit {
			return buffer.Bytes(), err
		}
	}
	if limit < 1<<20 {
		return nil, fmt.Errorf("%s is over the limit of %d KB; shorten it", file.Name(), limit>>10)
	}
	return nil, fmt.Errorf("%s is over the limit of %d MB; use a shell command on it", file.Name(), limit>>20)
}

// SameVersion reports whether two looks at a file show no sign of a change.
func SameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
