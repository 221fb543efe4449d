package sharedtmp

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime is 1970 on a filesystem that keeps none.
func birthTime(path string) (born time.Time, exists bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), err == nil
}
