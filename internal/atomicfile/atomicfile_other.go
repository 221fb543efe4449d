//go:build !linux && !darwin

package atomicfile

import (
	"io/fs"
	"os"
	"sync"
)

// changing stands in for a folder lock, within this process only.
var changing sync.Mutex

func (f *folder) lock() {
	changing.Lock()
	f.unlock = changing.Unlock
}

func hasOtherNames(fs.FileInfo) bool { return false }

func copyAttributes(to, _ *os.File, info fs.FileInfo) error { return to.Chmod(info.Mode()) }
