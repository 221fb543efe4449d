package atomicfile

import "golang.org/x/sys/unix"

// tryLock uses a record lock, not flock, which other programs hold on folders for long, as "flock . make" does.
//
// A folder can only be opened for reading, and so only take a shared record lock. Each process therefore takes
// that, and then has the folder to itself if nobody else has one. Of two that try at once, at least one sees the other.
func (f *folder) tryLock() (unlock func(), err error) {
	fd := f.handle.Fd()
	if err := unix.FcntlFlock(fd, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		return nil, err
	}
	// Closing is not enough while a child that is being started shares the descriptor.
	unlock = func() { _ = unix.FcntlFlock(fd, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}) }
	other := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(fd, unix.F_OFD_GETLK, &other)
	if err == nil && other.Type != unix.F_UNLCK {
		err = errLocked
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
