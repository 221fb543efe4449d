package server

import "sync"

// drain counts running requests, and admits none once it is closed.
type drain struct {
	mu      sync.Mutex // guards the fields below
	running int
	// idle is made by close, and is closed when nothing runs.
	idle chan struct{}
}

// enter reports whether a request may run. If so, leave must follow.
func (d *drain) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle != nil {
		return false
	}
	d.running++
	return true
}

func (d *drain) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running--
	if d.running == 0 && d.idle != nil {
		close(d.idle)
	}
}

// close returns a channel that is closed when the last request has left.
func (d *drain) close() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle == nil {
		d.idle = make(chan struct{})
		if d.running == 0 {
			close(d.idle)
		}
	}
	return d.idle
}

func (d *drain) closed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.idle != nil
}

// Running is the number of requests being served.
func (s *Server) Running() int {
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	return s.calls.running
}
