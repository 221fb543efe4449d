package share

import (
	"errors"
	"net"
	"os"
	"runtime"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/watch"
)

const (
	role        = "toolgate-share"
	keyVariable = "KEY"
	// listenerFD is the first descriptor that a child can be handed.
	listenerFD = 3
	// isSupported is set where a child can inherit a socket, and a file's status shows every change.
	isSupported = runtime.GOOS == "linux" || runtime.GOOS == "darwin"
)

// hasMain is set once this binary is known to act as the server when it is run again.
var hasMain bool

// Main must be called at the start of main. In a process that [Spawn] has started, it never returns.
func Main(newService func() Service) {
	hasMain = true
	if !proc.IsHelper(role) {
		return
	}
	inherited := os.NewFile(listenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		os.Exit(1)
	}
	inherited.Close()
	Serve(listener.(*net.UnixListener), os.Getenv(keyVariable), newService(), &watch.Quota{})
	os.Exit(0)
}

// Spawn runs the server as a process that can outlive this one.
func Spawn(listener *net.UnixListener, key string) error {
	defer listener.Close()
	if !hasMain {
		return errors.New("share.Main must be called first, by main or TestMain")
	}
	file, err := listener.File()
	if err != nil {
		return err
	}
	defer file.Close()
	cmd := proc.Helper(role)
	cmd.Env, cmd.ExtraFiles = []string{keyVariable + "=" + key}, []*os.File{file}
	return proc.StartDetached(cmd)
}
