package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/sandbox/confine"
)

// threadsPerProcess turns a limit on processes into one for the kernel, which counts threads.
const threadsPerProcess = 8

// enterBareRoot lays an empty root, with only /dev, /proc and the links, over the calling thread's.
// The old one stays beneath, out of reach, so that the folders pinned there stay pinned.
func enterBareRoot(links map[string]string) error {
	const staging = "/dev/shm"
	trees := map[string]int{}
	for _, path := range []string{"/dev", "/proc"} {
		tree, err := cloneTree(path)
		if err != nil {
			return err
		}
		defer unix.Close(tree)
		trees[path] = tree
	}
	if err := mount("tmpfs", staging, unix.MS_NODEV, "mode=755"); err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return unix.Chdir(staging) },
		func() error { return unix.Mount(".", "/", "", unix.MS_MOVE, "") },
		func() error { return unix.Chroot(".") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("entering an empty root: %w", err)
		}
	}
	var errs []error
	for path, tree := range trees {
		errs = append(errs, makeMountPoint(tree, path), attach(tree, path))
	}
	for path, target := range links {
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path))
	}
	return errors.Join(errs...)
}

// limitResources binds the init process and all that it starts. It is the backstop for what outruns an isolated sandbox's own count.
func limitResources(key initKey) (err error) {
	limit := func(resource int, most uint64) {
		var now unix.Rlimit
		if most > 0 && unix.Getrlimit(resource, &now) == nil && most < now.Max {
			err = errors.Join(err, os.NewSyscallError("setrlimit", unix.Setrlimit(resource, &unix.Rlimit{Cur: min(most, now.Cur), Max: most})))
		}
	}
	limit(unix.RLIMIT_NPROC, key.MaxProcesses*threadsPerProcess)
	if key.MaxMemory > 0 {
		// Runtimes map far more than they touch.
		limit(unix.RLIMIT_DATA, max(2*key.MaxMemory, 2<<30))
		err = errors.Join(err, unix.Mount("", "/dev/shm", "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprint("size=", key.MaxMemory/4)),
			unix.Mount("", "/dev", "", unix.MS_REMOUNT|unix.MS_NOSUID, "size=1m"))
	}
	return err
}

func (init *initProcess) report(isolated *confine.Isolation) {
	isolated.Started(init.process.Pid(), func(why string) {
		init.killedFor.Store(&why)
		init.process.Kill()
	}, init.lifetime.Done())
}
