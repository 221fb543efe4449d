// Package atomicfile replaces a file's content so that readers see the old or
// the new and never a mix, and so that all else about the file stays as it was.
package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/toolgate/toolgate/internal/fspath"
)

// MaxSize is the largest file that can be replaced, since it is held in memory.
const MaxSize = 256 << 20

// ErrChanged means that another program wrote the file after it was opened.
var ErrChanged = errors.New("another program changed the file meanwhile, so nothing was written; try again")

// Write stores data at path and flushes it to disk. It follows links and makes
// missing folders. perm is the mode of a new file; an existing one keeps its own.
func Write(path string, data []byte, perm fs.FileMode) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	resolved, err := fspath.Resolve("", "", absolute)
	if err != nil {
		return err
	}
	write := func() error {
		file, err := Open(resolved)
		if err != nil {
			return err
		}
		defer file.Close()
		file.durable = true
		return file.Replace(data, perm)
	}
	// Of two that make the folder at once, one finds the other's file there.
	if err := write(); !errors.Is(err, ErrChanged) {
		return err
	}
	return write()
}

// File is a file, which need not exist, held for one change. Until it is closed,
// other users of this package wait, in any process.
type File struct {
	// Data is the content when the file was opened.
	Data []byte

	path    fspath.Path
	folder  *folder     // nil while the folder does not exist
	info    fs.FileInfo // nil if the file does not exist
	durable bool
}

// Open is [OpenContext] for a caller that cannot be cancelled.
func Open(path fspath.Path) (*File, error) {
	return OpenContext(context.Background(), path)
}

// OpenContext waits for its turn, or fails with [ErrBusy]. Then it reads the file, and changes nothing.
// No link put in the path later can redirect the change.
func OpenContext(ctx context.Context, path fspath.Path) (*File, error) {
	if err := path.CheckBoundary(); err != nil {
		return nil, err
	}
	folder, err := openFolder(filepath.Dir(path.Real))
	if errors.Is(err, fs.ErrNotExist) {
		return &File{path: path}, nil
	}
	if err != nil {
		return nil, err
	}
	f := &File{path: path, folder: folder}
	err = folder.lock(ctx)
	if err == nil {
		err = f.read()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) read() error {
	file, info, err := OpenRegular(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	f.info = info
	f.Data, err = ReadAll(file, info, MaxSize)
	return err
}

// Exists reports whether there was a file to open.
func (f *File) Exists() bool { return f.info != nil }

// Close lets the next change go ahead.
func (f *File) Close() {
	if f.folder != nil {
		f.folder.close()
		f.folder = nil
	}
}

// Replace stores data, or creates the file with the mode perm. Where a new file
// could not take the old one's place (it has hard links, another owner, or is a
// mount point) the content is overwritten in place, which is not atomic.
func (f *File) Replace(data []byte, perm fs.FileMode) error {
	if len(data) > MaxSize {
		return fmt.Errorf("%s would grow past the limit of %d MB, so nothing was written", f.path.Given, MaxSize>>20)
	}
	if !f.Exists() {
		return f.create(data, perm)
	}
	// A rename would get round a read-only mode; opening for writing does not.
	target, err := f.path.Open(os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	if hasOtherNames(f.info) {
		return f.overwrite(data)
	}
	err = f.swap(data, 0o600, func(temp *os.File) error {
		defer target.Close() // Windows does not rename over an open file.
		return copyAttributes(temp, target, f.info)
	})
	cannotStandIn := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS)
	if cannotStandIn {
		return f.overwrite(data)
	}
	return err
}

// Remove deletes the file.
func (f *File) Remove() error {
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	return f.folder.Remove(filepath.Base(f.path.Real))
}

func (f *File) create(data []byte, perm fs.FileMode) error {
	if f.folder == nil {
		// Whoever may read the file may enter its folders.
		mayEnter := (perm & 0o444) >> 2
		made, err := makeFolder(filepath.Dir(f.path.Real), 0o700|perm|mayEnter)
		if err != nil {
			return err
		}
		f.folder = made
		if err := made.lock(context.Background()); err != nil {
			return err
		}
	}
	return f.swap(data, perm, func(*os.File) error { return nil })
}

// swap writes data to a new file, lets setUp prepare that, and renames it into place.
func (f *File) swap(data []byte, perm fs.FileMode, setUp func(temp *os.File) error) error {
	temp, err := f.folder.createTemp(perm)
	if err != nil {
		return err
	}
	defer temp.discard()
	if _, err := temp.Write(data); err != nil {
		return err
	}
	if err := setUp(temp.File); err != nil {
		return err
	}
	if err := f.flush(temp.File); err != nil {
		return err
	}
	if err := temp.finish(); err != nil {
		return err
	}
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	if err := temp.renameTo(filepath.Base(f.path.Real)); err != nil {
		return err
	}
	_ = f.flush(f.folder.handle) // the new name is the folder's data; not every system can flush that
	return nil
}

func (f *File) overwrite(data []byte) error {
	if err := f.checkUnchanged(); err != nil {
		return err
	}
	target, err := f.path.Open(os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = fill(target, data)
	if err != nil {
		// On a full disk the old content still fits where it was.
		err = errors.Join(err, fill(target, f.Data))
	}
	return errors.Join(err, f.flush(target), target.Close())
}

func fill(file *os.File, data []byte) error {
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}

func (f *File) flush(file *os.File) error {
	if !f.durable {
		return nil
	}
	return file.Sync()
}

func (f *File) checkUnchanged() error {
	now, err := f.folder.Lstat(filepath.Base(f.path.Real))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	exists := err == nil
	if exists != f.Exists() || exists && !SameVersion(f.info, now) {
		return fmt.Errorf("%s: %w", f.path.Given, ErrChanged)
	}
	return nil
}
