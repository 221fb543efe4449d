package watch

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

const (
	nameEvents  = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	selfEvents  = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	writeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	// maxEvents stops a drain that busy writers would keep going.
	maxEvents = 1 << 17
)

var errRemote = errors.New("other machines can change this filesystem unseen")

// queue is an inotify instance.
type queue struct {
	fd     int
	mask   uint32
	buffer []byte
	mounts *mounts
}

func newQueue(roots []string, namesOnly bool) *queue {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	q := &queue{fd: fd, mask: nameEvents | selfEvents | unix.IN_ATTRIB | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK, buffer: make([]byte, 16<<10), mounts: watchMounts(roots)}
	if !namesOnly {
		q.mask |= writeEvents
	}
	return q
}

func isExhausted(err error) bool { return errors.Is(err, unix.ENOSPC) }

func (q *queue) add(path string) (int, error) { return q.addWith(path, q.mask) }

// addOnce adds a watch that ends with its first event. One that lasted would take turns
// with its folder's, so that the kernel could not merge a long run of writes into one event.
func (q *queue) addOnce(path string) (int, error) {
	// A write to a file that has lost one name still reaches the others.
	return q.addWith(path, q.mask&^unix.IN_EXCL_UNLINK|unix.IN_ONESHOT)
}

func (q *queue) addWith(path string, mask uint32) (int, error) {
	if err := checkLocal(path); err != nil {
		return 0, err
	}
	return unix.InotifyAddWatch(q.fd, path, mask)
}

// IsLocal reports whether a path is on a filesystem that only this machine changes, and whose timestamps the kernel keeps.
func IsLocal(path string) bool { return checkLocal(path) == nil }

func checkLocal(path string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return err
	}
	const lustre, gpfs, virtualBox = 0x0bd00bd0, 0x47504653, 0x786f4256
	switch uint32(stat.Type) {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC,
		unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC,
		unix.CODA_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC, lustre, gpfs, virtualBox:
		return errRemote
	}
	return nil
}

func (q *queue) remove(id int) {
	_, _ = unix.InotifyRmWatch(q.fd, uint32(id)) // a deleted folder has lost its watch already
}

func (q *queue) read() (events []event, complete bool) {
	for len(events) < maxEvents {
		n, err := unix.Read(q.fd, q.buffer)
		if err != nil {
			return events, errors.Is(err, unix.EAGAIN) && !q.mounts.changed()
		}
		for data := q.buffer[:n]; len(data) > 0; {
			mask := binary.NativeEndian.Uint32(data[4:])
			if mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 {
				return nil, false
			}
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(data[12:])
			events = append(events, event{
				id:       int(binary.NativeEndian.Uint32(data)),
				name:     unix.ByteSliceToString(data[unix.SizeofInotifyEvent:end]),
				relinked: mask&selfEvents != 0 || (mask&unix.IN_ISDIR != 0 && mask&nameEvents != 0),
			})
			data = data[end:]
		}
	}
	return nil, false
}

func (q *queue) close() {
	unix.Close(q.fd)
	q.mounts.close()
}
