package atomicfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/windows"
)

// tryLock makes a kernel object that is named after the folder, since Windows cannot lock a folder.
// The object lasts until its last handle is closed, or its process ends.
func (f *folder) tryLock() (unlock func(), err error) {
	name, err := windows.UTF16PtrFromString(fmt.Sprintf(`Local\toolgate-%x`, sha256.Sum256([]byte(strings.ToLower(f.Name())))))
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateEvent(nil, 0, 0, name)
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) {
		_ = windows.CloseHandle(handle)
		return nil, errLocked
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = windows.CloseHandle(handle) }, nil
}
