//go:build !linux && !darwin

package atomicfile

import (
	"io/fs"
	"os"
)

func hasOtherNames(fs.FileInfo) bool { return false }

func copyAttributes(to, _ *os.File, info fs.FileInfo) error { return to.Chmod(info.Mode()) }
