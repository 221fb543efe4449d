package share

import (
	"crypto/subtle"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/watch"
)

const (
	// collectInterval keeps the kernel's queue of events short while nobody asks.
	collectInterval = 250 * time.Millisecond
	// A rationed tree can have one of so many parts of the user's watches.
	rations = 6
)

// Service answers a client about a tree, and returns when the client has gone.
type Service func(conn *Conn, tree *watch.Shared)

type server struct {
	listener *net.UnixListener
	key      string
	service  Service
	quota    *watch.Quota

	mu      sync.Mutex // guards the fields below
	clients int
	trees   map[Tree]*heldTree
}

// heldTree is watched for as long as it has a client.
type heldTree struct {
	*watch.Shared
	clients int
	dropped chan struct{}
}

// Serve answers the clients that know the key, and returns when the last has gone.
func Serve(listener *net.UnixListener, key string, service Service, quota *watch.Quota) {
	s := &server{listener: listener, key: key, service: service, quota: quota, trees: map[Tree]*heldTree{}}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	for {
		socket, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		s.countClient(1)
		serving.Go(func() {
			defer s.countClient(-1)
			s.serve(newConn(socket, idleTimeout))
		})
	}
}

func (s *server) countClient(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients += change
	if s.clients == 0 {
		s.listener.Close()
	}
}

func (s *server) serve(conn *Conn) {
	defer conn.Close()
	var greeting hello
	if conn.Receive(&greeting) != nil || subtle.ConstantTimeCompare([]byte(greeting.Key), []byte(s.key)) != 1 {
		return
	}
	if conn.sendWelcome() != nil {
		return
	}
	tree := s.hold(greeting.Tree)
	defer s.release(greeting.Tree)
	if greeting.ForService {
		s.service(conn, tree)
	} else {
		serveNames(conn, tree)
	}
}

func (s *server) hold(tree Tree) *watch.Shared {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.trees[tree]
	if held == nil {
		options := watch.Options{Quota: s.quota, Descend: func(dir string) bool { return isWatched(dir[len(tree.Root):]) }}
		if tree.Rationed {
			options.MaxFolders = watch.UserLimit() / rations
		}
		held = &heldTree{Shared: watch.NewShared(tree.Root, options), dropped: make(chan struct{})}
		s.trees[tree] = held
		go held.keepCollecting()
	}
	held.clients++
	return held.Shared
}

func (s *server) release(tree Tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.trees[tree]
	held.clients--
	if held.clients == 0 {
		delete(s.trees, tree)
		close(held.dropped)
	}
}

func (t *heldTree) keepCollecting() {
	defer t.Close()
	for ticks := time.Tick(collectInterval); ; {
		select {
		case <-ticks:
			t.Collect()
		case <-t.dropped:
			return
		}
	}
}

// isWatched leaves out the bulk of git's own folders: all but the way to their settings and hooks.
func isWatched(dir string) bool {
	const git = "/.git/"
	at := strings.LastIndex(dir, git)
	return at < 0 || gitrepo.MayHoldControls(dir[at+len(git):])
}
