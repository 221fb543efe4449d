// Package park runs work that can stop to ask something, outlive the request
// that started it, and be rejoined by a later one.
package park

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Limits on parked work. Beyond them it is cancelled, the oldest first.
const (
	Expiry      = 15 * time.Minute
	MaxPerOwner = 64
)

// Job is running work that yields steps of type S, and is given an A to go on after each but the last.
type Job[S, A any] struct {
	cancel context.CancelFunc
	steps  chan step[S, A]
	last   step[S, A]
}

type step[S, A any] struct {
	value S
	// answer is nil for the final step.
	answer chan A
}

// Pause yields a step and waits for its answer. It may be called concurrently.
type Pause[S, A any] func(ctx context.Context, step S) (A, error)

// Start runs work apart from ctx's cancellation. The caller must go on with Next.
func Start[S, A any](ctx context.Context, work func(context.Context, Pause[S, A]) S) *Job[S, A] {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	job := &Job[S, A]{cancel: cancel, steps: make(chan step[S, A])}
	pause := func(asking context.Context, value S) (answer A, err error) {
		answers := make(chan A, 1)
		select {
		case job.steps <- step[S, A]{value, answers}:
		case <-ctx.Done(): // the job is over, so nobody takes its steps
			return answer, ctx.Err()
		case <-asking.Done():
			return answer, asking.Err()
		}
		select {
		case answer = <-answers:
			return answer, nil
		case <-asking.Done():
			return answer, asking.Err()
		}
	}
	go func() {
		defer cancel()
		job.steps <- step[S, A]{value: work(ctx, pause)}
	}()
	return job
}

// Next waits for the job to pause or finish. If ctx ends first, the job is cancelled and its end awaited.
func (j *Job[S, A]) Next(ctx context.Context) (value S, done bool) {
	select {
	case next := <-j.steps:
		j.last = next
		return next.value, next.answer == nil
	case <-ctx.Done():
		return j.abandon(), true
	}
}

// Paused returns the step at which the job waits.
func (j *Job[S, A]) Paused() S {
	return j.last.value
}

// Answer lets a paused job go on.
func (j *Job[S, A]) Answer(answer A) {
	j.last.answer <- answer
}

func (j *Job[S, A]) abandon() S {
	j.cancel()
	for {
		if next := <-j.steps; next.answer == nil {
			return next.value
		}
	}
}

// Lot holds paused jobs. The zero value is ready.
type Lot[S, A any] struct {
	mu     sync.Mutex // guards parked
	parked map[string][]*place[S, A]
}

type place[S, A any] struct {
	key    string
	job    *Job[S, A]
	expiry *time.Timer
}

// Put parks a paused job until its owner takes it by key.
func (l *Lot[S, A]) Put(owner, key string, job *Job[S, A]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.parked == nil {
		l.parked = map[string][]*place[S, A]{}
	}
	if places := l.parked[owner]; len(places) >= MaxPerOwner {
		go l.remove(owner, func(*place[S, A]) bool { return true }).abandon()
	}
	spot := &place[S, A]{key: key, job: job}
	spot.expiry = time.AfterFunc(Expiry, func() {
		l.mu.Lock()
		expired := l.remove(owner, func(p *place[S, A]) bool { return p == spot })
		l.mu.Unlock()
		if expired != nil {
			expired.abandon()
		}
	})
	l.parked[owner] = append(l.parked[owner], spot)
}

// Holds reports whether the owner has anything parked.
func (l *Lot[S, A]) Holds(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.parked[owner]) > 0
}

// Take returns the job parked under key, once, or nil.
func (l *Lot[S, A]) Take(owner, key string) *Job[S, A] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.remove(owner, func(p *place[S, A]) bool { return p.key == key })
}

// Close cancels every parked job and waits for it to end.
func (l *Lot[S, A]) Close() {
	l.mu.Lock()
	parked := l.parked
	l.parked = nil
	l.mu.Unlock()
	for _, places := range parked {
		for _, spot := range places {
			spot.expiry.Stop()
			spot.job.abandon()
		}
	}
}

func (l *Lot[S, A]) remove(owner string, matches func(*place[S, A]) bool) *Job[S, A] {
	places := l.parked[owner]
	i := slices.IndexFunc(places, matches)
	if i < 0 {
		return nil
	}
	spot := places[i]
	spot.expiry.Stop()
	l.parked[owner] = slices.Delete(places, i, i+1)
	if len(places) == 1 {
		delete(l.parked, owner)
	}
	return spot.job
}
