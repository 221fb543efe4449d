//go:build !linux

package sharedtmp

import (
	"os"
	"time"
)

// birthTime has only the last change to go by. That errs on the safe side, as only the file tools claim files here.
func birthTime(path string) (born time.Time, exists bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}, false
	}
	if info.IsDir() {
		return time.Time{}, true
	}
	return info.ModTime(), true
}
