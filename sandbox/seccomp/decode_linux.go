package seccomp

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
)

// here is AT_FDCWD as an argument.
const here = ^uint64(-unix.AT_FDCWD - 1)

// decodeExec returns nil for a program that is not there, as are most that a search of PATH tries.
func (p *process) decodeExec(c call, a [6]uint64) (*ExecCall, error) {
	if c == execve {
		a = [6]uint64{here, a[0], a[1]}
	}
	program, err := p.name(a[0], a[1])
	if err != nil {
		return nil, err
	}
	call := &ExecCall{Thread: p.thread}
	call.Path.Given, err = p.absolute(program)
	if err != nil {
		return nil, err
	}
	e, err := p.lookup(program, true)
	defer p.closeEntries()
	isMissing := err != nil || e != nil && !e.Info.Exists
	byDescriptor := program.text == "" || isPerProcess(program.text) // such a program may have no name
	if isMissing && !byDescriptor {
		return nil, err
	}
	if e != nil {
		call.Path.Real = e.Path
	}
	call.Argv, err = p.texts(a[2])
	return call, err
}

// withFolders rewrites an older call as the one with "at" that does the same.
func withFolders(c call, a [6]uint64) (call, [6]uint64) {
	switch c {
	case open:
		return openat, [6]uint64{here, a[0], a[1], a[2]}
	case creat:
		return openat, [6]uint64{here, a[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, a[1]}
	case mkdir:
		return mkdirat, [6]uint64{here, a[0], a[1]}
	case mknod:
		return mknodat, [6]uint64{here, a[0], a[1]}
	case symlink:
		return symlinkat, [6]uint64{a[0], here, a[1]}
	case link:
		return linkat, [6]uint64{here, a[0], here, a[1]}
	case unlink:
		return unlinkat, [6]uint64{here, a[0]}
	case rmdir:
		return unlinkat, [6]uint64{here, a[0], unix.AT_REMOVEDIR}
	case rename:
		return renameat2, [6]uint64{here, a[0], here, a[1]}
	case renameat:
		return renameat2, [6]uint64{a[0], a[1], a[2], a[3]}
	case chmod:
		return fchmodat2, [6]uint64{here, a[0], a[1]}
	case fchmodat:
		return fchmodat2, [6]uint64{a[0], a[1], a[2]}
	}
	return c, a
}

// decodeFile returns nil for a call that changes no file on a disk.
func (p *process) decodeFile(c call, a [6]uint64) (*FileCall, error) {
	c, a = withFolders(c, a)
	switch c {
	case openat:
		return p.decodeOpen(a[0], a[1], int(int32(a[2])), a[3])
	case openat2:
		return p.decodeOpenHow(a)
	case truncate:
		return p.onName(Write, here, a[0], true, onItself(func(path string) error { return unix.Truncate(path, int64(a[1])) }))
	case ftruncate:
		return p.onEntry(Write, name{dir: int32(a[0])}, false, onItself(func(path string) error { return unix.Truncate(path, int64(a[1])) }))
	case fchmod:
		if p.isOpenForWriting(int32(a[0])) {
			return nil, nil // the file was judged and kept, with its mode, when it was opened
		}
		return p.onEntry(Chmod, name{dir: int32(a[0])}, false, setMode(a[1]))
	case fchmodat2:
		return p.onName(Chmod, a[0], a[1], a[3]&unix.AT_SYMLINK_NOFOLLOW == 0, setMode(a[2]))
	case utimensat:
		return p.onName(Touch, a[0], a[1], a[3]&unix.AT_SYMLINK_NOFOLLOW == 0, p.setTimes(a[2]))
	case bind:
		return p.decodeBind(a)
	case mkdirat:
		return p.decodeMkdir(a)
	case mknodat:
		return p.decodeMknod(a)
	case symlinkat:
		target, err := p.text(a[0], unix.PathMax)
		if err != nil {
			return nil, err
		}
		return p.onName(Make, a[1], a[2], false, func(e *fspath.Entry, _ fs.FileMode) (int, error) { return -1, unix.Symlink(target, e.Name()) })
	case unlinkat:
		return p.onName(Remove, a[0], a[1], false, func(e *fspath.Entry, _ fs.FileMode) (int, error) {
			return -1, unix.Unlinkat(unix.AT_FDCWD, e.Name(), int(int32(a[2])))
		})
	default:
		return p.decodePair(c, a)
	}
}

// performer makes a call on an entry, in this process.
type performer func(e *fspath.Entry, umask fs.FileMode) (fd int, err error)

func (p *process) onName(operation Operation, dir, address uint64, follow bool, perform performer) (*FileCall, error) {
	n, err := p.name(dir, address)
	if err != nil {
		return nil, err
	}
	return p.onEntry(operation, n, follow, perform)
}

func (p *process) onEntry(operation Operation, n name, follow bool, perform performer) (*FileCall, error) {
	e, err := p.lookup(n, follow)
	// A descriptor's file has no entry once it has been removed.
	if e == nil || n.text == "" && !e.Info.Exists {
		return nil, err
	}
	return &FileCall{Thread: p.thread, Operation: operation, Entry: e, perform: func(umask fs.FileMode) (int, error) { return perform(e, umask) }}, nil
}

func onItself(work func(path string) error) performer {
	return func(e *fspath.Entry, _ fs.FileMode) (int, error) { return -1, e.Itself(work) }
}

func setMode(mode uint64) performer {
	return onItself(func(path string) error { return unix.Chmod(path, uint32(mode)) })
}

func (p *process) setTimes(address uint64) performer {
	return func(e *fspath.Entry, _ fs.FileMode) (int, error) {
		var times []unix.Timespec // none means now
		for i := uint64(0); address != 0 && i < 2; i++ {
			seconds, err := p.number(address+16*i, 8)
			nanoseconds, nextErr := p.number(address+16*i+8, 8)
			if err != nil || nextErr != nil {
				return -1, unix.EFAULT
			}
			times = append(times, unix.Timespec{Sec: int64(seconds), Nsec: int64(nanoseconds)})
		}
		return -1, unix.UtimesNanoAt(unix.AT_FDCWD, e.Name(), times, unix.AT_SYMLINK_NOFOLLOW)
	}
}

func (p *process) decodeMkdir(a [6]uint64) (*FileCall, error) {
	call, err := p.onName(Make, a[0], a[1], false, func(e *fspath.Entry, umask fs.FileMode) (int, error) {
		return -1, unix.Mkdir(e.Name(), uint32(a[2])&^uint32(umask))
	})
	if call != nil {
		call.MakesFolder = true
	}
	return call, err
}

func (p *process) decodeMknod(a [6]uint64) (*FileCall, error) {
	call, err := p.onName(Make, a[0], a[1], false, func(*fspath.Entry, fs.FileMode) (int, error) { return -1, unix.EPERM })
	if call != nil {
		call.CopiesMask = uint16(a[2]) == unix.S_IFSOCK
	}
	return call, err
}

// decodeOpenHow reads openat2's flags and mode, which are the first two fields of a struct.
func (p *process) decodeOpenHow(a [6]uint64) (*FileCall, error) {
	flags, err := p.number(a[2], 8)
	if err != nil || flags&writingFlags == 0 {
		return nil, err
	}
	mode, err := p.number(a[2]+8, 8)
	if err != nil {
		return nil, err
	}
	return p.decodeOpen(a[0], a[1], int(flags), mode)
}

func (p *process) decodeOpen(dir, address uint64, flags int, mode uint64) (*FileCall, error) {
	if flags&unix.O_TMPFILE == unix.O_TMPFILE || flags&unix.O_PATH != 0 {
		return nil, nil // the one has no name until it is linked, and the other opens nothing
	}
	operation := Write
	switch access := flags & unix.O_ACCMODE; {
	case flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL, access == unix.O_RDONLY && flags&unix.O_TRUNC == 0:
		operation = Make
	case access == unix.O_WRONLY && flags&(unix.O_APPEND|unix.O_TRUNC) == unix.O_APPEND:
		operation = Append
	}
	follow := flags&(unix.O_NOFOLLOW|unix.O_EXCL) == 0
	call, err := p.onName(operation, dir, address, follow, func(e *fspath.Entry, umask fs.FileMode) (int, error) {
		return openRegular(e, flags, uint32(mode)&^uint32(umask))
	})
	if call == nil {
		return nil, err
	}
	info := call.Entry.Info
	if info.Exists && isTerminal(call.Entry) {
		return p.terminalCall(call, flags), nil
	}
	if info.Exists && !info.Mode.IsRegular() || !info.Exists && flags&unix.O_CREAT == 0 {
		return nil, nil
	}
	call.closeOnExec = flags&unix.O_CLOEXEC != 0
	call.MayOnlyRead = info.Exists && flags&(unix.O_ACCMODE|unix.O_TRUNC) == unix.O_RDWR
	return call, nil
}

// openRegular opens nothing but a regular file: a descriptor for anything else would be a way out of the sandbox.
func openRegular(e *fspath.Entry, flags int, mode uint32) (int, error) {
	fd, err := unix.Open(e.Name(), flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, mode)
	if err != nil {
		return -1, err
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return -1, os.ErrPermission
	}
	return fd, nil
}

// decodePair decodes renameat2 and linkat.
func (p *process) decodePair(c call, a [6]uint64) (*FileCall, error) {
	flags := uint(uint32(a[4]))
	from, err := p.name(a[0], a[1])
	if err != nil {
		return nil, err
	}
	to, err := p.name(a[2], a[3])
	if err != nil {
		return nil, err
	}
	call := &FileCall{Thread: p.thread, Operation: Move}
	call.Entry, err = p.lookup(from, c == linkat && flags&unix.AT_SYMLINK_FOLLOW != 0)
	if err != nil {
		return nil, err
	}
	call.To, err = p.lookup(to, false)
	if call.To == nil {
		return nil, err
	}
	hasSource := call.Entry != nil && call.Entry.Info.Exists
	if c == linkat {
		call.Operation = Link
		if !hasSource {
			call.Entry = nil
		}
		// A second name would let the caller write a file that it may not.
		call.perform = func(fs.FileMode) (int, error) { return -1, unix.EXDEV }
		return call, nil
	}
	if !hasSource || flags&unix.RENAME_NOREPLACE != 0 && call.To.Info.Exists {
		return nil, nil
	}
	if flags&unix.RENAME_EXCHANGE != 0 {
		call.Operation = Exchange
	}
	call.perform = func(fs.FileMode) (int, error) {
		return -1, unix.Renameat2(unix.AT_FDCWD, call.Entry.Name(), unix.AT_FDCWD, call.To.Name(), flags&^unix.RENAME_WHITEOUT)
	}
	return call, nil
}
