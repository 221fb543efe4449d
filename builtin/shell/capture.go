package shell

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool"
)

// maxSaved is the most output that one command keeps on disk, its last lines aside.
const maxSaved = 64 << 20

// capture holds a command's output in bounded memory: the start and the end of
// what has not been taken yet. Output that does not fit goes to a file.
type capture struct {
	conversation *tool.Conversation
	limit        int
	// wrote holds a token whenever there has been a write since it was last emptied.
	wrote chan struct{}

	mu      sync.Mutex // guards the fields below
	head    []byte     // the first limit bytes not yet taken
	tail    []byte     // the latest bytes, at least limit of them
	unread  int64
	total   int64
	file    *os.File
	saved   int64
	saveErr error
}

func newCapture(conversation *tool.Conversation, limit int) *capture {
	return &capture{conversation: conversation, limit: limit, wrote: make(chan struct{}, 1)}
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil && c.saveErr == nil && len(c.head)+len(p) > c.limit {
		c.createFile()
		c.save(c.head)
	}
	c.save(p)
	c.head = append(c.head, p[:min(len(p), c.limit-len(c.head))]...)
	if len(c.tail) > 2*c.limit {
		c.tail = append(c.tail[:0], last(c.tail, c.limit)...)
	}
	c.tail = append(c.tail, last(p, c.limit)...)
	c.unread += int64(len(p))
	c.total += int64(len(p))
	select {
	case c.wrote <- struct{}{}:
	default:
	}
	return len(p), nil
}

func (c *capture) createFile() {
	c.file, c.saveErr = c.conversation.CreateOutput("output-*.txt")
}

func (c *capture) save(p []byte) {
	if c.file != nil && c.saveErr == nil && c.saved < maxSaved {
		var n int
		n, c.saveErr = c.file.Write(p[:min(int64(len(p)), maxSaved-c.saved)])
		c.saved += int64(n)
	}
}

// close ends the file with the last of the output, if the middle had to be dropped.
func (c *capture) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		return
	}
	if missing := c.total - c.saved; missing > 0 && c.saveErr == nil {
		end := last(c.tail, int(min(missing, int64(c.limit))))
		if dropped := missing - int64(len(end)); dropped > 0 {
			fmt.Fprintf(c.file, "\n[%d bytes were not saved]\n", dropped)
		}
		_, c.saveErr = c.file.Write(end)
	}
	c.file.Close()
}

// take returns the output since it was last called, cut in the middle if need be.
func (c *capture) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	head, unread := c.head, c.unread
	c.head, c.unread = nil, 0
	if unread == int64(len(head)) {
		return asText(head)
	}
	// Failures show at the end, so it gets the larger share. Both cuts fall between lines if they can.
	head, tail := head[:c.limit/3], last(c.tail, c.limit-c.limit/3)
	if i := bytes.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i]
	}
	if i := bytes.IndexByte(tail, '\n'); i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[%d bytes cut. %s]\n%s", asText(head), unread-int64(len(head)+len(tail)), c.whereIsTheRest(), asText(tail))
}

func (c *capture) whereIsTheRest() string {
	switch {
	case c.saveErr != nil:
		return fmt.Sprintf("They could not be saved (%v); redirect the output to a file", c.saveErr)
	case c.total > c.saved:
		return fmt.Sprintf("Read or Grep the first %d MiB in %s; to keep more, redirect the output to a file", maxSaved>>20, c.file.Name())
	}
	return "Read or Grep the whole output in " + c.file.Name()
}

// since returns the end of what was written after the offset from, and the offset that it reaches.
func (c *capture) since(from int64, most int) (string, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return asText(last(c.tail, int(min(c.total-from, int64(min(most, c.limit)))))), c.total
}

// taken is the offset up to which take has returned the output.
func (c *capture) taken() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total - c.unread
}

// hasLine reports whether a whole line waits to be taken.
func (c *capture) hasLine() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.head) == c.limit || bytes.IndexByte(c.head, '\n') >= 0
}

// savedAs returns the file's path, or "" if there is none, and the size of the output.
func (c *capture) savedAs() (path string, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		return "", 0
	}
	return c.file.Name(), c.total
}

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }

func asText(p []byte) string { return strings.ToValidUTF8(string(p), "\uFFFD") }
