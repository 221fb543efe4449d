package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/sandbox/sharedtmp"
)

// The init process holds the mounts that commands get copies of in a folder that commands cannot enter.
const (
	stock = "/dev/.toolgate"
	// fileMask is a socket that nobody may open, and folderMask a folder that nobody may enter. A mask that read as empty would have
	// git commit the file as empty, or as deleted. Archivers and loaders of .env pass over a socket; the first
	// would copy a device, and the second fail on a regular file.
	fileMask   = stock + "/file"
	folderMask = stock + "/folder"
)

// makeMasks puts the masks' originals in dir. They need an owner that the namespace does not map, or root could enter
// the folder: git would then find it empty, and record deletions. stopsRoot reports whether they have one.
func makeMasks(dir string, unmappedID int) (stopsRoot bool, err error) {
	file, folder := filepath.Join(dir, filepath.Base(fileMask)), filepath.Join(dir, filepath.Base(folderMask))
	// The socket loses its mode afterwards, since an outer toolgate would take one made without for a copy of its own mask.
	if err := errors.Join(unix.Mknod(file, unix.S_IFSOCK|0o600, 0), os.Chmod(file, 0), os.Mkdir(folder, 0)); err != nil {
		return false, fmt.Errorf("making the masks in %s: %w", dir, err)
	}
	return unmappedID > 0 && os.Chown(file, unmappedID, -1) == nil && os.Chown(folder, unmappedID, -1) == nil, nil
}

// mountBase makes, once, the mounts that all of an init process's commands share.
func mountBase(s *setup) error {
	if err := mountProc(); err != nil {
		return err
	}
	if err := mountDev(filepath.SplitList(s.Key.Devices)); err != nil {
		return err
	}
	for _, mask := range []string{fileMask, folderMask} {
		tree, err := cloneTree(filepath.Join(s.Dir, filepath.Base(mask)))
		if err != nil {
			return err
		}
		if err := errors.Join(
			unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV}),
			attachNew(tree, mask),
		); err != nil {
			return err
		}
	}
	return nil
}

func mountProc() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detaching from the host's mounts: %w", err)
	}
	return mount("proc", "/proc", unix.MS_NODEV|unix.MS_NOEXEC, "")
}

// mountDev replaces /dev, since a read-only mount does not stop writes to a disk's device.
func mountDev(extra []string) error {
	trees := map[string]int{}
	for _, path := range append(extra, "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty") {
		if tree, err := cloneTree(path); err == nil {
			trees[path] = tree
		}
	}
	errs := []error{
		mount("tmpfs", "/dev", 0, "mode=755"),
		os.Mkdir("/dev/shm", 0o755), mount("tmpfs", "/dev/shm", unix.MS_NODEV, "mode=1777"),
		os.Mkdir("/dev/pts", 0o755), mount("devpts", "/dev/pts", unix.MS_NOEXEC, "ptmxmode=666,mode=620"),
	}
	for name, target := range map[string]string{"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		errs = append(errs, os.Symlink(target, "/dev/"+name))
	}
	for path, tree := range trees {
		errs = append(errs, attachNew(tree, path))
	}
	return errors.Join(errs...)
}

// mountLayout gives the calling thread mounts of its own, as the layout says.
func mountLayout(l *layout) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	// Private, so that what the host mounts later does not arrive writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("detaching from the init process's mounts: %w", err)
	}
	var shared []place
	if !l.Frozen {
		shared = append(shared, place{Path: "/dev/shm", Use: writable})
	}
	if l.SharesTemp {
		shared = append(shared, place{Path: sharedtmp.Dir(), Use: writable})
	}
	// Root could change the kernel's settings through /proc.
	if os.Geteuid() != 0 {
		shared = append(shared, place{Path: "/proc", Use: writable})
	}
	places := slices.Concat(shared, l.Places, []place{{Path: stock, Use: hidden}})

	// What opens a place up is copied before everything turns read-only.
	copies := map[string]int{}
	for _, p := range places {
		if p.Use < writable {
			continue
		}
		source := p.Path
		if p.Use == cached {
			source = p.Source
		}
		tree, err := cloneTree(source)
		if isOutOfReach(err) {
			continue
		} else if err != nil {
			return err
		}
		defer unix.Close(tree)
		copies[p.Path] = tree
	}
	if err := makeReadOnly(unix.AT_FDCWD, "/"); err != nil {
		return err
	}
	// A folder that is a mount point anywhere cannot be renamed. The writable copies
	// cover these mounts, so files still move freely into and out of such a folder.
	for _, dir := range l.Pins {
		if err := hide(dir); err != nil && !isOutOfReach(err) {
			return err
		}
	}
	screens := paths(places, screened)
	if l.Bare {
		if err := enterBareRoot(l.Links); err != nil {
			return err
		}
		screens = append(screens, "/")
	}
	for _, p := range places {
		if err := mountPlace(p, copies, insideAny(screens, p.Path)); err != nil && !isOutOfReach(err) {
			return err
		}
	}
	for _, screen := range screens {
		if err := unix.MountSetattr(unix.AT_FDCWD, screen, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("hiding %s: %w", screen, err)
		}
	}
	return nil
}

func mountPlace(p place, copies map[string]int, behindScreen bool) error {
	switch p.Use {
	case hidden:
		return hide(p.Path)
	case screened:
		return mount("tmpfs", p.Path, unix.MS_NODEV, "mode=755")
	case readOnly:
		tree, err := cloneTree(p.Path)
		if err != nil {
			return err
		}
		defer unix.Close(tree)
		if err := makeReadOnly(tree, ""); err != nil {
			return err
		}
		return attach(tree, p.Path)
	}
	tree, ok := copies[p.Path]
	if !ok {
		return nil
	}
	if p.Use == revealed {
		if err := makeReadOnly(tree, ""); err != nil {
			return err
		}
	}
	if behindScreen {
		if err := makeMountPoint(tree, p.Path); err != nil {
			return err
		}
	}
	return attach(tree, p.Path)
}

func hide(path string) error {
	target, err := openPath(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	mask := fileMask
	if isDir(target) {
		mask = folderMask
	}
	tree, err := unix.OpenTree(unix.AT_FDCWD, mask, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return errors.New("a mask is missing: " + err.Error()) // not wrapped, so that nobody takes it for a missing target
	}
	defer unix.Close(tree)
	return moveMount(tree, target, path)
}

// isOutOfReach is true of a place that has just vanished, or that the command could not get to either.
func isOutOfReach(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES)
}

func mount(filesystem, target string, flags uintptr, options string) error {
	if err := unix.Mount(filesystem, target, filesystem, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", filesystem, target, err)
	}
	return nil
}

func makeReadOnly(dir int, path string) error {
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(dir, path, unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

// openPath follows no link: a running job could otherwise steer a mount elsewhere.
func openPath(path string) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// cloneTree returns a detached copy of what is at path, with the mounts beneath it.
func cloneTree(path string) (int, error) {
	source, err := openPath(path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return -1, &os.PathError{Op: "bind", Path: path, Err: err}
	}
	return tree, nil
}

func attach(tree int, path string) error {
	target, err := openPath(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return moveMount(tree, target, path)
}

// attachNew attaches and closes a tree, at a path that need not exist.
func attachNew(tree int, path string) error {
	defer unix.Close(tree)
	if err := makeMountPoint(tree, path); err != nil {
		return err
	}
	return attach(tree, path)
}

func makeMountPoint(tree int, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if isDir(tree) {
		return os.MkdirAll(path, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
}

func moveMount(tree, target int, path string) error {
	err := unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	if err == nil {
		return nil
	}
	if _, missing := os.Lstat(path); missing != nil {
		return missing
	}
	// Not wrapped: a file that was replaced this instant must not pass for one that has vanished.
	return fmt.Errorf("mounting on %s: %s; try again", path, err.Error())
}

func isDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
