package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/sandbox/network"
	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/sandbox/supervisor"
)

// initProcess is the launcher's handle on an init process.
type initProcess struct {
	process *proc.Process
	control *net.UnixConn
	// lifetime ends with the process.
	lifetime context.Context
	// supervising counts the running supervisors, for the launcher to wait on.
	supervising *sync.WaitGroup

	kind   Kind
	caches caches
	// layers holds what its commands change in the caches. It may be nil.
	layers *cachestore.Lease
	// If its network is closed, proxyAddress is set, and network or, with no namespaces, shared.
	network      *network.Private
	shared       *network.Shared
	proxyAddress string
	// relayAddress is where its commands find the relay, once one has needed it.
	relayAddress string
	// masksSockets is set where Landlock is too old to refuse connections to them.
	masksSockets bool
	// killedFor says which limit of an isolated sandbox ended the init process.
	killedFor atomic.Pointer[string]
}

func (l *Launcher) startInit(key initKey, found caches, store cachestore.Store) (_ *initProcess, err error) {
	init := &initProcess{kind: l.level().Kind, supervising: &l.supervising, caches: found}
	defer func() {
		if err != nil {
			init.layers.Release()
		}
	}()
	if key.Unconfined {
		init.kind = None
	}
	init.masksSockets = init.kind == Namespaces && !key.AllSockets && landlockVersion() < landlockSockets
	config := setup{Kind: init.kind, Key: key, Caches: found.paths(), KeepsOwnership: os.Geteuid() == 0}
	cmd := proc.Helper(initRole)
	if init.kind == Landlock {
		cmd = proc.Helper(scoperRole, strconv.FormatUint(scopes(init.kind, key), 10))
	}
	if init.kind == Namespaces {
		config.Dir, err = os.MkdirTemp(l.scratch.dir, "init-")
		if err != nil {
			return nil, err
		}
		var unmappedID int
		cmd.SysProcAttr, unmappedID = namespaces(key.PrivateNetwork)
		masksStopRoot, err := makeMasks(config.Dir, unmappedID)
		if err != nil {
			return nil, err
		}
		config.KeepsOwnership = masksStopRoot && !key.Isolated
	}
	if init.kind == Namespaces && len(found) > 0 {
		init.layers, err = store.Layer()
		if err != nil {
			return nil, fmt.Errorf("opening the caches: %w", err)
		}
		config.Layers = init.layers.Dir
	}

	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr // only an init process that fails writes there
	cmd.ExtraFiles = []*os.File{os.NewFile(uintptr(pair[1]), "control")}
	init.control, err = asControl(pair[0])
	if err == nil {
		init.process, err = proc.Start(cmd)
	}
	cmd.ExtraFiles[0].Close()
	if err != nil {
		return nil, err
	}
	var end context.CancelFunc
	init.lifetime, end = context.WithCancel(context.Background())
	go func() {
		_ = init.process.Wait() // its commands report the loss
		init.control.Close()
		init.layers.Release()
		end()
	}()
	if err := init.configure(config, l.proxy); err != nil {
		init.close()
		return nil, err
	}
	return init, nil
}

func (init *initProcess) configure(config setup, proxy *network.Proxy) error {
	e, err := openExchange(init.control, nil)
	if err != nil {
		return err
	}
	defer e.Close()
	_ = e.Encode(config) // a failure shows in the reply
	err = e.receive()
	var sources []string
	if err == nil {
		err = e.Decode(&sources)
	}
	for i, source := range sources {
		init.caches[i].Source = source
	}
	if err != nil || !config.Key.PrivateNetwork {
		return err
	}
	if init.kind == Landlock {
		return init.shareNetwork(proxy)
	}
	fds, err := receiveFiles(init.control)
	if err != nil {
		return err
	}
	sockets, err := newSocketMaker(init.lifetime, fds[0])
	if err != nil {
		return err
	}
	init.network, err = network.NewPrivate(init.lifetime, proxy, init.process.Pid(), sockets.make)
	if err != nil {
		return err
	}
	init.proxyAddress = init.network.ProxyAddress()
	return nil
}

// shareNetwork leaves the commands with no network at all where Landlock is too old to refuse their connections.
func (init *initProcess) shareNetwork(proxy *network.Proxy) (err error) {
	if landlockVersion() < landlockTCP {
		return nil
	}
	init.shared, err = network.NewShared(proxy)
	if err == nil {
		init.proxyAddress = init.shared.ProxyAddress()
	}
	return err
}

// takeNotes returns the notes for a result: why the init process was killed, and what its network has to report.
func (init *initProcess) takeNotes() (notes []string) {
	if why := init.killedFor.Load(); why != nil {
		notes = append(notes, *why)
	}
	if init.network != nil {
		notes = append(notes, init.network.TakeNotes()...)
	}
	return notes
}

// listen returns a listener on its commands' loopback.
func (init *initProcess) listen() (net.Listener, error) {
	if init.network != nil {
		return init.network.ListenForRelay()
	}
	if init.shared != nil {
		return init.shared.Listen()
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

func (init *initProcess) serves(port uint16) bool {
	return init.network != nil && init.network.Serves(port)
}

func (init *initProcess) start(l *layout, c Command) (*Process, error) {
	request := launch{Layout: *l, Program: cmp.Or(c.program, c.Argv[0]), Argv: c.Argv, Env: c.Env, Dir: c.Dir}
	request.Layout.LoopbackOnly = init.shared != nil && c.Supervisor != nil && !l.NoSockets
	var fds []int
	for _, file := range slices.Concat([]*os.File{c.Stdin, c.Stdout, c.Stderr}, c.Extra) {
		request.Given = append(request.Given, file != nil)
		if file != nil {
			fds = append(fds, int(file.Fd()))
		}
	}
	if c.Supervisor != nil {
		socket, variables, err := init.supervise(c, l)
		if err != nil {
			return nil, err
		}
		defer unix.Close(socket)
		request.Supervised, request.Env, fds = true, c.Env.With(variables...), append(fds, socket)
	}
	e, err := openExchange(init.control, fds)
	if err != nil {
		return nil, err
	}
	_ = e.Encode(request) // a failure shows in the reply
	if err := e.receive(); err != nil {
		e.Close()
		return nil, err
	}
	var stopping sync.Once
	p := &Process{done: make(chan struct{})}
	p.stop = func(grace time.Duration) {
		stopping.Do(func() { _ = e.Encode(stop{grace}) }) // fails only if the command has ended
		// Without namespaces a command can freeze its init process.
		select {
		case <-p.done:
		case <-time.After(grace + 10*time.Second):
			init.process.Kill()
		}
	}
	go func() {
		defer e.Close()
		if e.Decode(&p.code) != nil {
			p.code = 128 + int(syscall.SIGKILL)
		}
		close(p.done)
	}()
	return p, nil
}

// supervise serves the listener that will come on the socket returned. If none does, the command has not started.
// The command needs the variables too.
func (init *initProcess) supervise(c Command, l *layout) (theirs int, variables []string, err error) {
	s := c.Supervisor
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, nil, err
	}
	var link supervisor.Link
	leave := func() {}
	if init.network != nil {
		joined := init.network.Join(s.Reach)
		link, leave, variables = joined, joined.Close, joined.Variables()
	}
	if init.shared != nil {
		link = init.shared.Join(s.Reach)
	}
	init.supervising.Go(func() {
		if c.ended != nil {
			defer c.ended()
		}
		defer leave()
		defer s.End()
		listener, err := receiveListener(pair[0])
		unix.Close(pair[0])
		if err == nil {
			defer context.AfterFunc(init.lifetime, s.Abort)()
			seccomp.Serve(listener, s.Begin(l, link))
		}
	})
	return pair[1], variables, nil
}

func (init *initProcess) alive() bool {
	select {
	case <-init.lifetime.Done():
		return false
	default:
		return init.killedFor.Load() == nil
	}
}

func (init *initProcess) close() {
	init.process.Stop(0)
	<-init.lifetime.Done()
}

func (all caches) paths() (list []string) {
	for _, c := range all {
		list = append(list, c.Path)
	}
	return list
}
