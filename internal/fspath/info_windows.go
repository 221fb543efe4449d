package fspath

import (
	"errors"
	"io/fs"
	"os"
)

func lstatAt(_ folder, name string) (Info, error) {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Info{}, nil
	}
	if err != nil {
		return Info{}, err
	}
	modified := info.ModTime().UnixNano()
	return Info{Exists: true, Mode: info.Mode(), Size: info.Size(), Modified: modified, Changed: modified}, nil
}
