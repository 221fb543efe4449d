//go:build !linux && !windows

package atomicfile

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (f *folder) tryLock() (unlock func(), err error) {
	fd := int(f.handle.Fd())
	err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return nil, errLocked
	}
	if err != nil {
		return nil, err
	}
	// Closing is not enough while a child that is being started shares the descriptor.
	return func() { _ = unix.Flock(fd, unix.LOCK_UN) }, nil
}
