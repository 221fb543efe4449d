package undo

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
)

// apply takes the step back on disk, recording in r all that it replaces.
func (u undoing) apply(r *Recording) error {
	err := u.applyOnce(r)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// A command can leave folders read-only, as Go does those of its modules.
	return whileWritable(r, u.Path, func() error {
		if u.isMove() {
			return whileWritable(r, u.To, func() error { return u.applyOnce(r) })
		}
		return u.applyOnce(r)
	})
}

// whileWritable runs work while its owner may change the folder that holds path.
func whileWritable(r *Recording, path Name, work func() error) error {
	dir, err := fspath.Lookup(filepath.Dir(string(path)))
	if err != nil {
		return err
	}
	defer dir.Close()
	chmod := func(mode fs.FileMode) error {
		return dir.Itself(func(name string) error { return os.Chmod(name, mode) })
	}
	if err := r.WillChmod(dir); err != nil {
		return err
	}
	if err := chmod(dir.Info.Mode | 0o700); err != nil {
		return err
	}
	return errors.Join(work(), chmod(dir.Info.Mode))
}

func (u undoing) applyOnce(r *Recording) error {
	e, err := fspath.Lookup(string(u.Path))
	if err != nil {
		return err
	}
	defer e.Close()
	switch {
	case u.isMove():
		return u.moveBack(r, e)
	case u.Action == chmods, u.Before.Kind == folder && e.Info.Mode.IsDir():
		if err := r.WillChmod(e); err != nil {
			return err
		}
		return e.Itself(func(name string) error { return os.Chmod(name, u.Before.Mode) })
	case u.Action == appends:
		return u.rewrite(r, e, func(file *os.File) error { return file.Truncate(u.Before.Size) })
	case u.Shared && u.relink(r, e) == nil, u.fitsInPlace(e):
		// A program that is running, or a file that is read-only, can only be replaced.
		if u.rewrite(r, e, u.fill) == nil {
			return nil
		}
	}
	return u.replace(r, e)
}

func (u undoing) moveBack(r *Recording, from *fspath.Entry) error {
	to, err := fspath.Lookup(string(u.To))
	if err != nil {
		return err
	}
	defer to.Close()
	if err := r.WillMove(to, from, u.Action == exchanges); err != nil {
		return err
	}
	if u.Action == exchanges {
		return exchange(to.Name(), from.Name())
	}
	return os.Rename(to.Name(), from.Name())
}

// fitsInPlace reports whether the content can go back into the file that is there, which keeps its attributes and its other names.
func (u undoing) fitsInPlace(e *fspath.Entry) bool {
	isCopy := u.Kept == copied || u.Kept == inJournal
	isAnothersName := e.Info.Links > 1 && e.Info.Inode != u.Before.Inode
	return isCopy && e.Info.Mode.IsRegular() && e.Info.Exists && !isAnothersName
}

// relink makes the entry a name of the shared file again, if it no longer is one.
func (u undoing) relink(r *Recording, e *fspath.Entry) error {
	shared, err := fspath.Lstat(sharedFile(u.journalFile, u.step))
	if err != nil || e.Info.Inode == shared.Inode {
		return err
	}
	if err := clearEntry(r, e); err != nil {
		return err
	}
	if err := e.LinkFrom(sharedFile(u.journalFile, u.step)); err != nil {
		return err
	}
	return e.Refresh()
}

// rewrite changes the file in place.
func (u undoing) rewrite(r *Recording, e *fspath.Entry, change func(*os.File) error) error {
	if err := r.WillWrite(e); err != nil {
		return err
	}
	return e.Itself(func(name string) error {
		if e.Info.Mode&0o200 == 0 {
			_ = os.Chmod(name, e.Info.Mode|0o200) // if this fails, so does the opening
		}
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(change(file), file.Close()); err != nil {
			return err
		}
		return setAttributes(name, u.Before)
	})
}

// fill gives a file the content that was kept.
func (u undoing) fill(file *os.File) error {
	content, err := keptNode(u.journalFile, u.step).content()
	if err != nil {
		return err
	}
	defer content.Close()
	size, err := io.Copy(file, content)
	return errors.Join(err, file.Truncate(size))
}

// replace removes what is there, and makes anew what was.
func (u undoing) replace(r *Recording, e *fspath.Entry) error {
	if err := clearEntry(r, e); err != nil {
		return err
	}
	switch u.Before.Kind {
	case absent, special:
		return nil
	case symlink:
		return os.Symlink(string(u.Before.Target), e.Name())
	case folder:
		if err := os.Mkdir(e.Name(), 0o700); err != nil {
			return err
		}
	case fifo:
		if err := makeFIFO(e.Name()); err != nil {
			return err
		}
	case regular:
		if u.Kept == linked && e.LinkFrom(keptFile(u.journalFile, u.step)) == nil {
			return nil
		}
		file, err := e.Open(os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(u.fill(file), file.Close()); err != nil {
			return err
		}
	}
	return e.Itself(func(name string) error { return setAttributes(name, u.Before) })
}

// clearEntry records that the name is about to change, and removes what has it.
func clearEntry(r *Recording, e *fspath.Entry) error {
	if err := r.WillRemove(e); err != nil || !e.Info.Exists {
		return err
	}
	if err := os.Remove(e.Name()); err != nil {
		return err
	}
	e.Info = fspath.Info{}
	return nil
}

// setAttributes gives a file or a folder the owner, mode and time of a state.
func setAttributes(name string, like state) error {
	if os.Geteuid() == 0 {
		_ = os.Chown(name, int(like.User), int(like.Group)) // some filesystems have no owners
	}
	now, err := os.Stat(name)
	if err != nil {
		return err
	}
	if now.Mode()&^fs.ModeType != like.Mode {
		if err := os.Chmod(name, like.Mode); err != nil {
			return err
		}
	}
	if like.Modified != 0 {
		_ = os.Chtimes(name, time.Time{}, time.Unix(0, like.Modified)) // only a file's owner may
	}
	return nil
}
