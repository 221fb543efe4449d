// Package schedule provides stored prompts that run at set times or behind a webhook.
// Each run is a new conversation of the prompt's creator, within both the rules as they then are and the creator's when it was stored.
package schedule

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

const (
	family = "schedule"

	maxJobs        = 50
	maxPromptBytes = 32 << 10
	maxRunning     = 4
	runLimit       = 30 * time.Minute
	// keptFor is how long runs can be read, and a job that is not durable can last.
	keptFor = 30 * 24 * time.Hour
)

var (
	errBusy        = errors.New("too many runs are under way; try again when one has ended")
	errOtherFormat = errors.New("another version of toolgate stored the job, in a format that this one cannot read; store it again")
)

// Work is one run of a job.
type Work struct {
	Account *tool.Account
	Prompt  string
	// Rights bound the run: those of the prompt's author, and of whoever started it by a call.
	Rights []json.RawMessage
	// Data is the body of a webhook's request.
	Data string
	// Log receives the run's transcript, from any goroutine.
	Log io.Writer
}

// Options connect the tools to the rest of toolgate.
type Options struct {
	Store *store.Store
	Log   *slog.Logger
	Run   func(context.Context, Work) error
	// Rights describes the most that a caller can do now. It is stored unread, and handed back in [Work].
	Rights func(context.Context, *tool.Call) (json.RawMessage, error)
	// Account returns a job's creator as they now are, or nil if this process does not serve them in that workspace.
	Account func(name, workspace string) *tool.Account
	// Unavailable says why there is no model, if there is none.
	Unavailable string
}

// Scheduler is the family of tools, and fires their jobs.
type Scheduler struct {
	Options
	// holder names this process in the jobs that end with it.
	holder   string
	lifetime context.Context
	stop     context.CancelFunc
	runs     sync.WaitGroup

	mu sync.Mutex // guards running
	// running counts the runs under way by job.
	running map[string]int
}

// New returns a scheduler. It starts nothing.
func New(options Options) *Scheduler {
	s := &Scheduler{Options: options, holder: rand.Text(), running: map[string]int{}}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	return s
}

// Tools lists the family's tools.
func (s *Scheduler) Tools() []*tool.Tool {
	tools := []*tool.Tool{s.cronCreateTool(), s.cronListTool(), s.cronDeleteTool(), s.triggerTool()}
	for _, t := range tools {
		t.Family, t.Unavailable, t.Deferred, t.NeedsWorkspace = family, s.Unavailable, true, true
	}
	return tools
}

// Watch fires jobs as they fall due, until Close. While exists says that there is no database, it makes none.
func (s *Scheduler) Watch(exists func() bool) {
	s.runs.Go(func() {
		for wait := time.Second; ; wait = time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)) {
			select {
			case <-s.lifetime.Done():
				return
			case <-time.After(wait):
			}
			if !exists() {
				continue
			}
			if err := s.Fire(s.lifetime, time.Now()); err != nil && s.lifetime.Err() == nil {
				s.Log.Error("scheduled jobs were not checked", "error", err)
			}
		}
	})
}

// Close ends the runs under way, and records them as interrupted.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.runs.Wait()
}

// Fire starts the jobs that are due. One that missed several times runs once, and one that is still running waits.
func (s *Scheduler) Fire(ctx context.Context, now time.Time) error {
	due, err := s.findJobs(ctx, "cron <> '' AND next_at <= $1 AND holder IN ('', $2)", now.UnixMilli(), s.holder)
	if err != nil {
		return err
	}
	for _, job := range due {
		account := s.Account(job.account, job.workspace)
		if account == nil || !s.reserve(job, 1) {
			continue
		}
		if won, claimErr := s.claim(ctx, job, now); !won {
			s.release(job)
			err = errors.Join(err, claimErr)
			continue
		}
		_, startErr := s.start(ctx, job, Work{Account: account})
		err = errors.Join(err, startErr)
	}
	return err
}

// reserve makes room for a run, if fewer than most of that job are under way. start or release must follow.
func (s *Scheduler) reserve(job job, most int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[job.id] >= most || s.lifetime.Err() != nil {
		return false
	}
	s.running[job.id]++
	s.runs.Add(1)
	return true
}

func (s *Scheduler) release(job job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[job.id]--
	if s.running[job.id] == 0 {
		delete(s.running, job.id)
	}
	s.runs.Done()
}

// start records a run and leaves it to go on in the background.
func (s *Scheduler) start(ctx context.Context, job job, work Work) (id string, err error) {
	id = "run-" + newID()
	if err := s.beginRun(ctx, id, job); err != nil {
		s.release(job)
		return "", err
	}
	go func() {
		defer s.release(job)
		ctx, cancel := context.WithTimeout(s.lifetime, runLimit)
		defer cancel()
		log := &runLog{}
		work.Prompt = job.Prompt
		work.Rights = append(work.Rights, job.Rights)
		work.Log = log
		status := "completed"
		err := errOtherFormat
		if job.Version == promptVersion {
			err = s.Run(ctx, work)
		}
		if err != nil {
			_, _ = io.WriteString(log, "The run did not finish: "+err.Error())
			status = "failed"
			if s.lifetime.Err() != nil {
				status = interrupted
			}
		}
		if err := s.endRun(context.WithoutCancel(ctx), id, status, log.String()); err != nil {
			s.Log.Error("a scheduled run was not recorded", "run", id, "error", err)
		}
	}()
	return id, nil
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }
