// Package relay lets git and gh work in the sandbox with no credential there. It carries their traffic,
// has each fetch, push and post judged, and adds the person's login on the way out. It also signs their commits.
//
// Inside, small programs take the places of git's HTTP helper, ssh, gh and the signers, and call the relay.
package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// Relay serves one conversation. It is safe for concurrent use.
type Relay struct {
	server *http.Server
	// ctx ends with the relay.
	ctx    context.Context
	cancel context.CancelFunc
	logins logins
	// person is logins too, or nil on a team's server.
	person *person
	// own are the project's remotes, as they were before any command ran.
	own   []remote
	shims *shims

	sessions sync.Map // token to *Session
	// routes and defaultBranches hold what has been learnt of each remote, by its URL.
	routes, defaultBranches sync.Map
}

// New returns the relay for the commands under a profile. dir is a new folder that they can read, and env is the person's.
func New(profile *confine.Profile, env tool.Env, dir string) (*Relay, error) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{ctx: ctx, cancel: cancel}
	r.server = &http.Server{
		Handler: r, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	host := newHost(profile, env, dir)
	if profile.Isolation != nil {
		r.logins = teamLogins{profile.Isolation}
	} else {
		r.person = newPerson(host, profile.Workdirs)
		r.logins = r.person
	}
	r.own = r.logins.remotes()
	var err error
	r.shims, err = r.makeShims(host, dir)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Serve takes requests from a listener until the relay is closed.
func (r *Relay) Serve(listener net.Listener) {
	go func() { _ = r.server.Serve(listener) }()
}

// Socket is the Unix socket that commands must be able to reach, or "".
func (r *Relay) Socket() string { return r.shims.socket }

// Close ends all that is being carried.
func (r *Relay) Close() {
	r.cancel()
	r.server.Close()
	r.routes.Range(func(_, known any) bool {
		known.(*route).transport.CloseIdleConnections()
		return true
	})
}

// Caller is the call that a command belongs to.
type Caller struct {
	Guard tool.Guard
	// Seek has an effect judged in full, which may wait for a person. what is shown to them.
	Seek func(e effect.Effect, what string) error
}

// Sandbox is what the relay needs to know of the place in which a command runs.
type Sandbox struct {
	// Address is where the command finds the relay.
	Address string
	// IsClosed is set if its network is private. Serves then knows the ports of its own servers.
	IsClosed bool
	Serves   func(port uint16) bool
	// Git runs git there, with no way to change anything, and returns what it prints.
	Git func(ctx context.Context, dir, input string, args ...string) string
}

// Session is one command's use of the relay.
type Session struct {
	*Relay
	caller  Caller
	sandbox Sandbox
	token   string

	mu    sync.Mutex // guards the fields below, and is held while a person is asked about a fetch
	notes []string
	// fetches holds the answer for each remote that the command has wanted to read.
	fetches map[string]error
}

// Open starts a session. End must follow.
func (r *Relay) Open(caller Caller, sandbox Sandbox) *Session {
	s := &Session{Relay: r, caller: caller, sandbox: sandbox, token: rand.Text(), fetches: map[string]error{}}
	r.sessions.Store(s.token, s)
	return s
}

// End makes the session's token worthless.
func (s *Session) End() { s.sessions.Delete(s.token) }

// TakeNotes returns why the relay has refused the command, where git could not say.
func (s *Session) TakeNotes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := s.notes
	s.notes = nil
	return notes
}

// errRefused is what a program prints. The reason is in the session's notes.
var errRefused = errors.New("toolgate did not let it through")

// seek has an effect judged, and keeps the reason for a no.
func (s *Session) seek(e effect.Effect, what string) error {
	err := s.caller.Seek(e, what)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.noteRefusal(err)
}

func (s *Session) noteRefusal(err error) error {
	if err == nil {
		return nil
	}
	if len(s.notes) < 8 && !slices.Contains(s.notes, err.Error()) {
		s.notes = append(s.notes, err.Error())
	}
	return errRefused
}

// mayRead has reading a repository judged, once for each command. service is the one of git's that reads it, if any.
func (s *Session) mayRead(from remote, service string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := from.name()
	if _, known := s.fetches[name]; !known {
		read := from.effect(effect.Fetch)
		read.Remote.IsOwn = s.isOwn(from)
		what := "Read " + name + ", with your login if it wants one"
		if service == receivePack {
			what += "\n\nGit needs its branches to prepare a push. This yes sends no commit: the push is judged next."
		}
		s.fetches[name] = s.noteRefusal(s.caller.Seek(read, what))
	}
	return s.fetches[name]
}

func (r *Relay) isOwn(other remote) bool { return slices.ContainsFunc(r.own, other.isSameAs) }

// ServeHTTP takes gh's requests, which name a real host, and at /TOKEN/… those of the other programs.
func (r *Relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	token, rest, _ := strings.Cut(strings.TrimPrefix(req.URL.EscapedPath(), "/"), "/")
	_, fromGH := req.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	if fromGH {
		_, token, _ = strings.Cut(req.Header.Get("Authorization"), " ")
	}
	found, _ := r.sessions.Load(token)
	s, isOpen := found.(*Session)
	var err error
	switch {
	case !isOpen:
		err = errors.New("the request belongs to no running command")
	case fromGH:
		s.serveGH(w, req)
	case rest == programPath:
		err = s.serveProgram(w)
	default:
		err = s.serveGit(w, req, rest)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
	}
}
