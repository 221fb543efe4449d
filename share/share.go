// Package share lets all of a user's toolgate processes use one watcher, one list of files and one index for each large workspace.
//
// A background process holds them. The first client that needs it starts it, and it exits when the last has
// gone. It knows no rules and returns no file's content: it says which files there are, and each client filters that.
// Whenever it is missing, killed or unsure, a client does the work itself.
//
// Its socket and its key lie in the state folder, which is hidden from sandboxed commands.
package share

import (
	"bufio"
	"encoding/gob"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
)

const (
	// LargeTree is how many entries make a tree worth sharing. A smaller one is listed in a millisecond or two.
	LargeTree = 1000
	// welcomeTimeout is how long a client waits for the byte that shows the server to be running at all.
	welcomeTimeout = 2 * time.Second
	// replyTimeout is how long a client waits for one message before it does the work itself.
	replyTimeout = 10 * time.Second
	// scanTimeout is that for a reply that waits while a whole tree is read, perhaps from a cold disk.
	scanTimeout = time.Minute
	// idleTimeout is how long a client can be silent and still keep its tree watched.
	idleTimeout = 30 * time.Minute
)

// Tree is what a connection is about.
type Tree struct {
	// Root is a real path.
	Root string
	// Rationed is set for a team user's, which may take only a part of the watches that the whole team draws on.
	Rationed bool
}

// hello opens a connection. The server answers it at once with one byte, the welcome.
type hello struct {
	Key  string
	Tree Tree
	// ForService is set if the client wants the server's [Service], and not the tree's names.
	ForService bool
}

// Conn carries messages between a client and the server. Close can be called from any goroutine.
type Conn struct {
	socket  *net.UnixConn
	timeout time.Duration
	encoder *gob.Encoder
	decoder *gob.Decoder
	out     *bufio.Writer
	// awaitsWelcome is set on a client's side until the first Receive.
	awaitsWelcome bool
}

func newConn(socket *net.UnixConn, timeout time.Duration) *Conn {
	out := bufio.NewWriter(socket)
	return &Conn{socket: socket, timeout: timeout, encoder: gob.NewEncoder(out), decoder: gob.NewDecoder(socket), out: out}
}

// Send writes one message.
func (c *Conn) Send(message any) error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return err
	}
	if err := c.encoder.Encode(message); err != nil {
		return err
	}
	return c.out.Flush()
}

// Receive reads one message into the zero value that message points to.
func (c *Conn) Receive(message any) error {
	if err := c.receiveWelcome(); err != nil {
		return err
	}
	if err := c.socket.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return err
	}
	return c.decoder.Decode(message)
}

func (c *Conn) sendWelcome() error {
	_, err := c.socket.Write([]byte{0})
	return err
}

// receiveWelcome tells a stopped server from a busy one. The kernel accepts connections for both.
func (c *Conn) receiveWelcome() error {
	if !c.awaitsWelcome {
		return nil
	}
	if err := c.socket.SetReadDeadline(time.Now().Add(welcomeTimeout)); err != nil {
		return err
	}
	_, err := c.socket.Read(make([]byte, 1))
	c.awaitsWelcome = err != nil
	return err
}

// StopReceiving makes the other side's sends fail.
func (c *Conn) StopReceiving() { _ = c.socket.CloseRead() }

// Close ends the connection.
func (c *Conn) Close() { _ = c.socket.Close() }

// HasEntries reports whether a tree holds at least so many files and folders, version control's own aside.
func HasEntries(root string, least int) bool {
	for dirs := []string{root}; len(dirs) > 0 && least > 0; dirs = dirs[1:] {
		entries := readSome(dirs[0], least)
		least -= len(entries)
		for _, entry := range entries {
			if entry.IsDir() && !ignore.IsRepositoryData(entry.Name()) {
				dirs = append(dirs, filepath.Join(dirs[0], entry.Name()))
			}
		}
	}
	return least <= 0
}

// readSome gives nothing for what cannot be listed.
func readSome(dir string, most int) []fs.DirEntry {
	file, err := fspath.Path{Given: dir, Real: dir}.Open(os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(most)
	return entries
}
