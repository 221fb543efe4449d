package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
)

// This file is for a command that runs on after its call has returned, such as a server that then wants a database.
// Only an open call can put a question to the person, so its questions go through the conversation's later calls.

// carrierWait is how long such a command is paused while no call is open.
const carrierWait = time.Minute

// carrier is an open call that can reach the person.
type carrier struct {
	job *job
	// open ends when the call is cancelled.
	open context.Context
	// questions counts those that it has taken on. Its result waits for them.
	questions sync.WaitGroup
}

// carriers brings a conversation's open calls and its waiting questions together. The zero value is ready.
type carriers struct {
	mu      sync.Mutex // guards the fields below
	open    []*carrier
	waiting []chan *carrier
}

// carryQuestions offers a call that is about to run as a carrier, until done is called.
func (j *job) carryQuestions(ctx context.Context) (done func()) {
	// An upstream's call may be carrying that server's own questions.
	if j.call.Asker == nil || j.call.FromHook || j.tool.Upstream != nil {
		return func() {}
	}
	all := &j.gateway.sessions.Of(j.call.Conversation).carriers
	c := &carrier{job: j, open: ctx}
	all.add(c)
	return func() {
		all.remove(c)
		c.questions.Wait()
	}
}

func (all *carriers) add(c *carrier) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = append(all.open, c)
	for _, found := range all.waiting {
		c.questions.Add(1)
		found <- c
	}
	all.waiting = nil
}

func (all *carriers) remove(c *carrier) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = slices.DeleteFunc(all.open, func(other *carrier) bool { return other == c })
}

// request returns a channel that yields a carrier, which counts the question from then on. withdraw must follow.
func (all *carriers) request() chan *carrier {
	all.mu.Lock()
	defer all.mu.Unlock()
	found := make(chan *carrier, 1)
	if len(all.open) == 0 {
		all.waiting = append(all.waiting, found)
		return found
	}
	latest := all.open[len(all.open)-1]
	latest.questions.Add(1)
	found <- latest
	return found
}

// withdraw ends a request, and frees a carrier that came too late for it.
func (all *carriers) withdraw(found chan *carrier) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.waiting = slices.DeleteFunc(all.waiting, func(other chan *carrier) bool { return other == found })
	if len(found) > 0 {
		(<-found).questions.Done()
	}
}

// askThroughLaterCall is ask for a job whose own call has returned.
func (j *job) askThroughLaterCall(ctx context.Context, pending *approval.Approval) (shown bool) {
	all := &j.gateway.sessions.Of(j.call.Conversation).carriers
	found := all.request()
	defer all.withdraw(found)
	for deadline := time.Now().Add(carrierWait); time.Now().Before(deadline); {
		select {
		case c := <-found:
			defer c.questions.Done()
			asking, stop := context.WithCancel(ctx)
			defer stop()
			defer context.AfterFunc(c.open, stop)()
			return j.askThrough(asking, &c.job.call, pending)
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
		if j.isAnswered(ctx, pending.ID) {
			return true
		}
	}
	return false
}
