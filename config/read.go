package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes is the size limit of a settings or server file.
const MaxFileBytes = 1 << 20

// ReadFile returns the bytes of a regular file of at most limit bytes, and nil if there is no file.
func ReadFile(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: not a regular file", path)
	}
	return readStream(path, limit)
}

// readStream reads a pipe too. A flag may name one, but one in a repository could block for ever.
func readStream(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readOpened(file, limit)
}

// readOpened enforces the limit while it reads, since a pipe or a file in /proc reports no size.
func readOpened(file *os.File, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", file.Name(), limit>>20)
	}
	return data, err
}

// asText turns what was read into UTF-8. A file that is missing stays nil.
func asText(data []byte, err error) ([]byte, error) {
	if len(data) == 0 || err != nil {
		return data, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func readText(path string) ([]byte, error) { return asText(ReadFile(path, MaxFileBytes)) }
