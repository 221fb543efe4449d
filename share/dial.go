package share

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/rawjson"
)

const (
	socketSuffix = ".sock"
	keySuffix    = ".key"
)

// Dialer connects to the server of one state folder. The zero value has none.
type Dialer struct {
	// StateDir is a real path.
	StateDir string
	// Start starts a server on a listener, which it takes over. It is [Spawn] outside tests. With nil, none is started.
	Start func(listener *net.UnixListener, key string) error
}

// Dial returns a connection to the server's [Service].
func (d Dialer) Dial(tree Tree) (*Conn, error) { return d.dial(hello{Tree: tree, ForService: true}) }

func (d Dialer) dial(greeting hello) (*Conn, error) {
	if d.StateDir == "" || !isSupported {
		return nil, errors.ErrUnsupported
	}
	name, err := serverName()
	if err != nil {
		return nil, err
	}
	at := address(filepath.Join(d.StateDir, "share", name))
	socket, err := at.connect()
	if err != nil && d.Start != nil {
		socket, err = d.startAndConnect(at)
	}
	if err != nil {
		return nil, err
	}
	conn := newConn(socket, replyTimeout)
	conn.awaitsWelcome = true
	key, err := os.ReadFile(at.keyFile())
	if err == nil {
		greeting.Key = string(key)
		err = conn.Send(greeting)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// serverName is the same for just those processes that can stand in for each other:
// they run one binary, with one user's rights, and each path means the same file to all.
var serverName = sync.OnceValues(func() (string, error) {
	binary, err := os.Stat(proc.Executable())
	if err != nil {
		return "", err
	}
	top, err := fspath.Lstat("/")
	if err != nil {
		return "", err
	}
	// What a system cannot tell, it leaves out for every process alike.
	host, _ := os.Hostname()
	groups, _ := os.Getgroups()
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	users, _ := os.Readlink("/proc/self/ns/user")
	program := fmt.Sprint(binary.Size(), binary.ModTime().UnixNano())
	rights := fmt.Sprint(os.Geteuid(), os.Getegid(), groups, users)
	view := fmt.Sprint(host, mounts, top.Device, top.Inode)
	return rawjson.Digest(program, rights, view)[:16], nil
})

// startAndConnect connects before it starts the server, which thus has a client from its first moment.
func (d Dialer) startAndConnect(at address) (*net.UnixConn, error) {
	dir := filepath.Dir(string(at))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "start.lock"))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	if socket, err := at.connect(); err == nil {
		return socket, nil // another client came first
	}
	removeAbandoned(dir)
	key := rand.Text()
	if err := os.WriteFile(at.keyFile(), []byte(key), 0o600); err != nil {
		return nil, err
	}
	listener, err := at.listen()
	if err != nil {
		return nil, err
	}
	socket, err := at.connect()
	if err != nil {
		listener.Close()
		return nil, err
	}
	if err := d.Start(listener, key); err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

// removeAbandoned removes the files of servers that have ended.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir) // what is left is tried again at the next start
	for _, entry := range entries {
		name, isSocket := strings.CutSuffix(entry.Name(), socketSuffix)
		if !isSocket {
			continue
		}
		at := address(filepath.Join(dir, name))
		if socket, err := at.connect(); err == nil {
			socket.Close()
			continue
		}
		_ = os.Remove(string(at) + socketSuffix)
		_ = os.Remove(at.keyFile())
	}
}

// address is the path of a server's files, less their suffixes.
type address string

func (a address) keyFile() string { return string(a) + keySuffix }

func (a address) connect() (socket *net.UnixConn, err error) {
	err = a.withSocket(func(name *net.UnixAddr) error {
		socket, err = net.DialUnix("unix", nil, name)
		return err
	})
	return socket, err
}

func (a address) listen() (listener *net.UnixListener, err error) {
	err = a.withSocket(func(name *net.UnixAddr) error {
		listener, err = net.ListenUnix("unix", name)
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // by then the name may be the next server's
	return listener, nil
}

// withSocket names the socket by way of its open folder, since a socket's path can have only about 100 bytes.
func (a address) withSocket(use func(*net.UnixAddr) error) error {
	entry, err := fspath.Lookup(string(a) + socketSuffix)
	if err != nil {
		return err
	}
	defer entry.Close()
	return use(&net.UnixAddr{Name: entry.Name(), Net: "unix"})
}
