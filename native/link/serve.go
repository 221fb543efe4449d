package link

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/native"
)

const (
	// idleLimit ends a session whose client's process is not known, or outlasts its conversation.
	idleLimit    = 2 * time.Hour
	pollInterval = time.Second
)

// Server takes the messages of one conversation.
type Server struct {
	folder   string
	listener *net.UnixListener

	mu sync.Mutex // guards the fields below
	// client is the process that sent the latest message, and last is when.
	client int
	last   time.Time
	// trial stays open until the process ends, so that its hook can wait for that.
	trial net.Conn
}

// Listen takes a conversation's folder over from any process that has died in it. It must come before other goroutines start.
func Listen(folder string) (*Server, error) {
	_ = os.Remove(filepath.Join(folder, socketName))
	listener, err := inFolder(folder, func() (*net.UnixListener, error) { return net.ListenUnix("unix", &net.UnixAddr{Name: socketName}) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // its name means something else by then
	return &Server{folder: folder, listener: listener, last: time.Now()}, nil
}

// Serve returns when ctx ends, or the client has gone.
func (s *Server) Serve(ctx context.Context, session *native.Session) {
	go func() {
		defer s.stop()
		for pause.For(ctx, pollInterval) == nil {
			if s.isAbandoned(session) {
				return
			}
		}
	}()
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go s.handle(conn, session)
	}
}

func (s *Server) isAbandoned(session *native.Session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, removed := os.Stat(s.folder)
	isIdle := time.Since(s.last) > idleLimit && !session.IsBusy()
	clientHasGone := s.client != 0 && !isRunning(s.client)
	return removed != nil || isIdle || clientHasGone
}

// stop removes the folder, while no hook can be starting a successor in it.
func (s *Server) stop() {
	lock := flock.New(filepath.Join(filepath.Dir(s.folder), "lock"))
	if lock.Lock() == nil {
		defer lock.Close()
	}
	s.listener.Close()
	_ = os.RemoveAll(s.folder)
}

func (s *Server) handle(conn net.Conn, session *native.Session) {
	var r request
	if json.NewDecoder(conn).Decode(&r) != nil || r.Message == nil {
		conn.Close()
		return
	}
	if string(r.Message.Input) == "null" {
		r.Message.Input = nil
	}
	s.mu.Lock()
	s.client, s.last = r.Client, time.Now()
	s.mu.Unlock()
	_ = json.NewEncoder(conn).Encode(session.Handle(r.Message, r.Deadline)) // a hook that has gone has refused the call
	if !r.Message.IsTrial() {
		conn.Close()
		return
	}
	s.mu.Lock()
	s.trial = conn
	s.mu.Unlock()
	s.stop()
}
