package shell

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/tool"
)

const (
	maxRunningTasks = 64
	// maxTasks bounds how many are remembered; the oldest finished one makes room.
	maxTasks = 256
)

// Task is background work that TaskOutput reads and TaskStop ends. Its owner writes
// the output to it, and then calls Finish.
type Task struct {
	// ID is the name that the model uses.
	ID string

	kind        string
	description string
	started     time.Time
	stop        func()
	out         *capture
	// byLine makes TaskOutput return at new lines, without waiting for the end.
	byLine bool

	finish sync.Once
	done   chan struct{}
	status string // status and notes are set before done is closed
	notes  []string
}

// Job describes a task.
type Job struct {
	ID          string
	Kind        string
	Description string
	Running     bool
	// Status says how long the task has been running, or how it ended.
	Status string
}

// Register adds a task of a kind such as "agent" to the call's conversation. stop is
// called by TaskStop and when the conversation ends; it must soon lead to Finish.
func (s *Shell) Register(call *tool.Call, kind, description string, stop func()) (*Task, error) {
	task := &Task{
		kind: kind, description: description, started: time.Now(), stop: stop, byLine: kind == monitorKind,
		out: newCapture(call.Conversation, s.inlineLimit(call.Env)), done: make(chan struct{}),
	}
	return task, s.sessions.Of(call.Conversation).add(task)
}

// Jobs lists a conversation's tasks, oldest first.
func (s *Shell) Jobs(c *tool.Conversation) []Job {
	var jobs []Job
	for _, task := range s.sessions.Of(c).list() {
		jobs = append(jobs, task.job())
	}
	return jobs
}

// Write adds to the task's output. It never fails.
func (t *Task) Write(p []byte) (int, error) { return t.out.Write(p) }

// Finish ends the task with a status such as "Completed", and any remarks for the model.
func (t *Task) Finish(status string, notes ...string) {
	t.finish.Do(func() {
		t.out.close()
		t.status, t.notes = status, notes
		close(t.done)
	})
}

func (t *Task) running() bool {
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

func (t *Task) job() Job {
	job := Job{ID: t.ID, Kind: t.kind, Description: t.description, Running: t.running()}
	if job.Running {
		job.Status = fmt.Sprintf("Running for %v", time.Since(t.started).Round(time.Second))
	} else {
		job.Status = t.status
	}
	return job
}

// halt stops the task, and waits for its end no longer than is reasonable.
func (t *Task) halt() {
	if t.running() {
		t.stop()
		select {
		case <-t.done:
		case <-time.After(10 * stopGrace):
		}
	}
}

// await returns when the task ends or, for a monitor, has printed lines and paused.
func (t *Task) await(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var wrote <-chan struct{}
	if t.byLine {
		wrote = t.out.wrote
	}
	var paused, enough <-chan time.Time
	for {
		if t.byLine && t.out.hasLine() {
			paused = time.After(monitorPause)
			if enough == nil {
				enough = time.After(monitorBatch)
			}
		}
		select {
		case <-wrote:
			continue
		case <-t.done:
		case <-ctx.Done():
		case <-paused:
		case <-enough:
		}
		return
	}
}

func (s *session) add(task *Task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := 0
	for _, other := range s.tasks {
		if other.running() {
			running++
		}
	}
	if running >= maxRunningTasks {
		return fmt.Errorf("%d background tasks are running already; end one with TaskStop", running)
	}
	task.out.createFile()
	if task.out.saveErr != nil {
		return task.out.saveErr
	}
	if len(s.tasks) >= maxTasks {
		oldest := slices.IndexFunc(s.tasks, func(t *Task) bool { return !t.running() })
		s.tasks = slices.Delete(s.tasks, oldest, oldest+1)
	}
	s.lastID++
	task.ID = fmt.Sprintf("%s-%d", task.kind, s.lastID)
	s.tasks = append(s.tasks, task)
	return nil
}

func (s *session) list() []*Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.tasks)
}

func (s *session) find(id string) (*Task, error) {
	var known []string
	for _, task := range s.list() {
		if task.ID == id {
			return task, nil
		}
		known = append(known, task.ID)
	}
	if known == nil {
		return nil, fmt.Errorf("no task has the id %.80q; this conversation has started none", id)
	}
	return nil, fmt.Errorf("no task has the id %.80q; the latest are %s", id, strings.Join(known[max(0, len(known)-10):], ", "))
}
