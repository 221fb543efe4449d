package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
)

// maxLockWait bounds the wait for a process that keeps the lock, such as a suspended one.
const maxLockWait = 30 * time.Second

// ErrBusy means that other changes in the file's folder took too long.
var ErrBusy = errors.New("other changes in this folder did not finish in time, so nothing was written; try again")

// errLocked is what tryLock returns while another process has the lock.
var errLocked = errors.New("the folder is locked")

// lock waits until no other user of this package, in any process, is changing a file in the folder.
// It never goes ahead while one is.
func (f *folder) lock(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxLockWait, ErrBusy)
	defer cancel()
	leaveQueue, err := queues.wait(ctx, f.Name())
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name(), context.Cause(ctx))
	}
	unlock, err := f.tryLock()
	for errors.Is(err, errLocked) {
		// The random pause keeps two processes from colliding again and again.
		if pause.For(ctx, rand.N(2*time.Millisecond)) != nil {
			leaveQueue()
			return fmt.Errorf("%s: %w", f.Name(), context.Cause(ctx))
		}
		unlock, err = f.tryLock()
	}
	if err != nil {
		// The filesystem has no locks, so another process is treated like any other program: see [ErrChanged].
		f.unlock = leaveQueue
		return nil
	}
	f.exclusive = true
	f.unlock = func() {
		unlock()
		leaveQueue()
	}
	return nil
}

// queues lines up this process's changes, so that they go in order and only the first polls for the lock.
var queues = folderQueues{byPath: map[string]*queue{}}

type folderQueues struct {
	mu     sync.Mutex // guards byPath and each queue's length
	byPath map[string]*queue
}

type queue struct {
	// turn holds a value while someone has the turn.
	turn   chan struct{}
	length int
}

// wait returns when it is the caller's turn in a folder. leave ends that turn.
func (qs *folderQueues) wait(ctx context.Context, path string) (leave func(), err error) {
	q := qs.join(path)
	select {
	case q.turn <- struct{}{}:
		return func() {
			<-q.turn
			qs.drop(path, q)
		}, nil
	case <-ctx.Done():
		qs.drop(path, q)
		return nil, ctx.Err()
	}
}

func (qs *folderQueues) join(path string) *queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.byPath[path]
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1)}
		qs.byPath[path] = q
	}
	q.length++
	return q
}

func (qs *folderQueues) drop(path string, q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q.length--
	if q.length == 0 {
		delete(qs.byPath, path)
	}
}
