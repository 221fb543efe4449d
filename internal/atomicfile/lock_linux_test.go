package atomicfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func oldFile(t *testing.T) fspath.Path {
	path := tooltest.WriteFile(t, filepath.Join(tooltest.TempDir(t), "f"), "old")
	return fspath.Path{Given: path, Real: path}
}

// lockAsAnotherProcess takes the folder's lock without joining this process's queue.
func lockAsAnotherProcess(t *testing.T, path fspath.Path) (unlock func()) {
	other, err := openFolder(filepath.Dir(path.Real))
	must(t, err)
	t.Cleanup(other.close)
	unlock, err = other.tryLock()
	must(t, err)
	return unlock
}

func TestAChangeNeverGoesAheadWithoutTheLock(t *testing.T) {
	for name, hold := range map[string]func(*testing.T, fspath.Path) func(){
		"another process": lockAsAnotherProcess,
		"this process": func(t *testing.T, path fspath.Path) func() {
			file, err := Open(path)
			must(t, err)
			return file.Close
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			path := oldFile(t)
			release := hold(t, path)
			if err := Write(path.Real, []byte("lost"), 0o600); !errors.Is(err, ErrBusy) {
				t.Errorf("with the lock held by %s: got %v", name, err)
			}
			holds(t, path.Real, "old")

			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			if _, err := OpenContext(ctx, path); !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled while %s held the lock: got %v", name, err)
			}

			time.AfterFunc(maxLockWait/2, release)
			must(t, Write(path.Real, []byte("new"), 0o600))
			holds(t, path.Real, "new")
		})
	}
	if len(queues.byPath) > 0 {
		t.Errorf("queues are left: %v", queues.byPath)
	}
}

func TestAnotherProgramsFlockIsNotInTheWay(t *testing.T) {
	path := oldFile(t)
	dir, err := os.Open(filepath.Dir(path.Real))
	must(t, err)
	defer dir.Close()
	must(t, unix.Flock(int(dir.Fd()), unix.LOCK_EX))
	must(t, Write(path.Real, []byte("new"), 0o600))
	holds(t, path.Real, "new")
}
