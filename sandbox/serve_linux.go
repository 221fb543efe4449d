package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/inspect"
	"github.com/toolgate/toolgate/sandbox/seccomp"
)

// The roles in which toolgate is run again. This file and those it calls on run in the init process.
const (
	probeRole  = "toolgate-probe"
	scoperRole = "toolgate-scoper"
	initRole   = "toolgate-sandbox"
)

var mainRan atomic.Bool

// Main must be called by main and TestMain, right after proc.Main. In a re-executed helper it never returns.
func Main() {
	var err error
	switch {
	case proc.IsHelper(probeRole):
		err = tryMounts()
	case proc.IsHelper(scoperRole):
		err = scopeAndExec()
	case proc.IsHelper(initRole):
		err = runInit()
	default:
		inspect.Main()
		mainRan.Store(true)
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// scopeAndExec becomes an init process whose commands can signal each other, but not the host.
// Landlock binds one thread, and exec makes that the ancestor of all others.
func scopeAndExec() error {
	runtime.LockOSThread()
	scoped, err := strconv.ParseUint(os.Args[1], 10, 64)
	if err != nil {
		return err
	}
	if err := noNewPrivileges(); err != nil {
		return err
	}
	// A ruleset refuses moves between folders unless it grants them.
	const moves = unix.LANDLOCK_ACCESS_FS_REFER
	if err := landlock(unix.LandlockRulesetAttr{Handled_access_fs: moves, Scoped: scoped}, []grant{{[]string{"/"}, moves}}); err != nil {
		return err
	}
	self := proc.Helper(initRole)
	return syscall.Exec(self.Path, self.Args, self.Env)
}

// server is the init process's state.
type server struct {
	setup

	mu     sync.Mutex // guards exits, and is held from a fork until its entry is there
	exits  map[int]chan<- int
	forked chan struct{}
}

// runInit serves the launcher until it goes away.
func runInit() error {
	// This keeps commands off the main thread, which could not be thrown away after them.
	runtime.LockOSThread()
	// Commands must not reach into this process, which keeps its capabilities, nor end it with kill 1.
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1))
	signal.Reset(unix.SIGCHLD, unix.SIGURG)
	ended := make(chan error)
	go func() { ended <- serve() }()
	return <-ended
}

func serve() error {
	control, err := asControl(3)
	if err != nil {
		return err
	}
	s := &server{exits: map[int]chan<- int{}, forked: make(chan struct{}, 1)}
	if err := s.configure(control); err != nil {
		return err
	}
	go s.reap()
	for {
		fds, err := receiveFiles(control)
		if err != nil {
			if s.Kind != Namespaces {
				time.Sleep(10 * time.Second) // the reaper finds the commands through this process, and kills it too
			}
			return nil
		}
		go s.run(newExchange(fds[0]), fds[1:])
	}
}

func (s *server) configure(control *net.UnixConn) error {
	fds, err := receiveFiles(control)
	if err != nil {
		return err
	}
	e := newExchange(fds[0])
	defer e.Close()
	err = e.Decode(&s.setup)
	if err == nil && s.Kind == Namespaces {
		err = mountBase(&s.setup)
	}
	if err == nil && s.Kind == Namespaces && s.Key.PrivateNetwork {
		err = errors.Join(offerSockets(control), limitResources(s.Key))
	}
	e.answer(err)
	if err != nil {
		return err
	}
	var sources []string
	if s.Kind == Namespaces {
		sources = mountLayers(s.Caches, s.Layers)
	}
	return e.Encode(sources)
}

// run starts one command and reports its end.
func (s *server) run(e exchange, fds []int) {
	// The thread is confined along with the command, and is never unlocked. It
	// outlasts the reply, so that taking its mounts down keeps nobody waiting.
	runtime.LockOSThread()
	defer e.Close()
	pid, exited, err := s.launch(e, fds)
	e.answer(err)
	if err != nil {
		return
	}
	var stopping sync.Mutex // held while the tree is stopped, and for good once the command has ended
	go func() {
		var request stop
		if e.Decode(&request) == nil && stopping.TryLock() {
			defer stopping.Unlock()
			proc.StopTree(pid, request.Grace)
		}
	}()
	code := <-exited
	stopping.Lock()
	_ = e.Encode(code) // the launcher may be gone
}

func (s *server) launch(e exchange, fds []int) (pid int, exited chan int, err error) {
	defer closeAll(fds)
	var request launch
	if err := e.Decode(&request); err != nil {
		return 0, nil, err
	}
	if err := s.confine(&request.Layout); err != nil {
		return 0, nil, err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, nil, fmt.Errorf("opening %s: %w", os.DevNull, err)
	}
	defer unix.Close(null)
	attributes := &syscall.ProcAttr{Dir: request.Dir, Env: request.Env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for rest := fds; len(attributes.Files) < len(request.Given); {
		fd := null
		if request.Given[len(attributes.Files)] {
			fd, rest = rest[0], rest[1:]
		}
		attributes.Files = append(attributes.Files, uintptr(fd))
	}

	if request.Supervised {
		if err := handOverListener(fds[len(fds)-1]); err != nil {
			return 0, nil, fmt.Errorf("starting the supervisor: %w", err)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	pid, err = syscall.ForkExec(request.Program, request.Argv, attributes)
	if err != nil {
		return 0, nil, fmt.Errorf("starting %s in %s: %w", request.Argv[0], request.Dir, err)
	}
	exited = make(chan int, 1)
	s.exits[pid] = exited
	select {
	case s.forked <- struct{}{}:
	default:
	}
	return pid, exited, nil
}

// handOverListener puts the calling thread under a supervisor, and sends the launcher the listener for it.
func handOverListener(socket int) error {
	listener, err := seccomp.Install()
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	return unix.Sendmsg(socket, []byte{0}, unix.UnixRights(listener), nil, 0)
}

// confine applies a layout to the calling thread, for good.
func (s *server) confine(l *layout) error {
	if err := noNewPrivileges(); err != nil {
		return err
	}
	if s.Key.Unconfined {
		return nil
	}
	if s.Kind == Landlock {
		return errors.Join(restrictFiles(l, s.Key), restrictSockets(l, s.Key), dropCapabilities(s.KeepsOwnership))
	}
	if err := mountLayout(l); err != nil {
		return err
	}
	if l.ReadsOnly != nil {
		if err := restrictReads(l.ReadsOnly); err != nil {
			return fmt.Errorf("holding the command to the working directories: %w", err)
		}
	}
	if l.NoSockets {
		if err := restrictSockets(l, s.Key); err != nil {
			return err
		}
	}
	return errors.Join(sealMounts(l, s.Key), dropCapabilities(s.KeepsOwnership))
}

// reap collects commands, and the orphans that they leave.
func (s *server) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			<-s.forked
		}
		s.mu.Lock()
		if exited := s.exits[pid]; exited != nil {
			exited <- exitCode(status)
			delete(s.exits, pid)
		}
		s.mu.Unlock()
	}
}

func noNewPrivileges() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// dropCapabilities leaves at most those that builds run by root expect. With no_new_privs set, exec brings none back.
func dropCapabilities(keepOwnership bool) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return fmt.Errorf("reading capabilities: %w", err)
	}
	var kept uint32
	if keepOwnership {
		kept = held[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
			1<<unix.CAP_KILL | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_NET_BIND_SERVICE)
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &(&[2]unix.CapUserData{{Effective: kept, Permitted: kept}})[0]))
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
