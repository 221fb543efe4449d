package share

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/toolgate/toolgate/internal/watch"
)

type namesRequest struct {
	// Afresh asks for all that the tree holds, and not for what has changed since the last request.
	Afresh bool
}

type namesReply struct {
	// Trusted is not set if the tree cannot be watched, or changes were missed.
	Trusted  bool
	Snapshot watch.Snapshot
	Changes  []watch.Entry
}

var errUntrusted = errors.New("the server cannot vouch for the tree")

func serveNames(conn *Conn, tree *watch.Shared) {
	reader := tree.Reader()
	defer reader.Close()
	for {
		var request namesRequest
		if conn.Receive(&request) != nil {
			return
		}
		var reply namesReply
		if request.Afresh {
			reply.Snapshot, reply.Trusted = reader.Snapshot()
		} else {
			reply.Changes, reply.Trusted = reader.Drain()
			reply.Changes = slices.DeleteFunc(reply.Changes, func(e watch.Entry) bool { return e.Linked })
		}
		if conn.Send(reply) != nil {
			return
		}
	}
}

// feed follows one tree through the server, and shows of it what a watcher with the same options would.
type feed struct {
	root    string
	options *WatchOptions
	conn    *Conn
}

func (f *feed) ask(request namesRequest) (reply namesReply, err error) {
	f.conn.timeout = replyTimeout
	if request.Afresh {
		f.conn.timeout = scanTimeout
	}
	if err := f.conn.Send(request); err != nil {
		return reply, err
	}
	err = f.conn.Receive(&reply)
	if err != nil {
		f.conn.Close() // a late reply must not pass for the next
		return reply, err
	}
	if !reply.Trusted {
		return reply, errUntrusted
	}
	return reply, nil
}

// scan visits nothing if it fails.
func (f *feed) scan(visit func(watch.Entry)) error {
	reply, err := f.ask(namesRequest{Afresh: true})
	if err != nil {
		return err
	}
	watch.Replay{Visit: visit, Descend: f.options.Descend, Matters: f.options.Matters}.Play(f.root, reply.Snapshot)
	return nil
}

func (f *feed) drain(visit func(watch.Entry)) (trusted bool) {
	reply, err := f.ask(namesRequest{})
	if err != nil {
		return false
	}
	entered := map[string]bool{f.root: true}
	for _, change := range reply.Changes {
		if f.enters(filepath.Dir(change.Path), entered) {
			change.Unlisted = change.Unlisted && f.enters(change.Path, entered)
			visit(change)
		}
	}
	return true
}

// enters reports whether a scan would look into a folder at or below the root.
func (f *feed) enters(dir string, known map[string]bool) bool {
	enters, isKnown := known[dir]
	if !isKnown {
		enters = len(dir) > len(f.root) && f.enters(filepath.Dir(dir), known) && f.options.Descend(dir)
		known[dir] = enters
	}
	return enters
}
