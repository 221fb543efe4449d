package schedule

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/tool"
)

const (
	running     = "running"
	interrupted = "interrupted"

	promptVersion = 1

	maxLogBytes = 256 << 10
	listedRuns  = 20
)

// job is a row of the table jobs.
type job struct {
	id, account, workspace, name string
	// cron is "" for a trigger, and secretHash for a timed job.
	cron, secretHash string
	// holder names the process that the job ends with, and is "" for a durable job.
	holder    string
	recurring bool
	nextAt    int64
	storedPrompt
}

// storedPrompt is the column work, as JSON. A prompt is never stored or changed apart from its author's rights.
type storedPrompt struct {
	Version int             `json:"version"`
	Prompt  string          `json:"prompt"`
	Rights  json.RawMessage `json:"rights"`
}

// change reports whether a statement touched any row.
func (s *Scheduler) change(ctx context.Context, statement string, args ...any) (bool, error) {
	rows, err := s.Store.Exec(ctx, statement, args...)
	return rows > 0, err
}

func (s *Scheduler) findJobs(ctx context.Context, where string, args ...any) (jobs []job, err error) {
	err = s.Store.Each(ctx, func(rows *sql.Rows) error {
		var j job
		var stored []byte
		err := rows.Scan(&j.id, &j.account, &j.workspace, &j.name, &stored, &j.cron, &j.secretHash, &j.holder, &j.recurring, &j.nextAt)
		if json.Unmarshal(stored, &j.storedPrompt) != nil {
			j.storedPrompt = storedPrompt{} // it can still be listed and deleted, and a run says what is wrong
		}
		jobs = append(jobs, j)
		return err
	}, "SELECT id, principal, workspace, name, work, cron, secret_hash, holder, recurring, next_at FROM jobs WHERE "+where+" ORDER BY created_at, id", args...)
	return jobs, err
}

// jobsOf lists an account's timed jobs, or their triggers.
func (s *Scheduler) jobsOf(ctx context.Context, p *tool.Account, timed bool) ([]job, error) {
	return s.findJobs(ctx, "principal = $1 AND workspace = $2 AND holder IN ('', $3) AND (cron <> '') = $4", p.Name, p.Workspace, s.holder, timed)
}

func (s *Scheduler) add(ctx context.Context, call *tool.Call, j job) error {
	stored, err := s.encodePrompt(ctx, call, j.Prompt)
	if err != nil {
		return err
	}
	p, now := call.Conversation.Account, time.Now()
	// A process that was killed could not remove the jobs that it held.
	if _, err := s.change(ctx, "DELETE FROM jobs WHERE holder NOT IN ('', $1) AND next_at < $2", s.holder, now.Add(-keptFor).UnixMilli()); err != nil {
		return err
	}
	added, err := s.change(ctx, `
		INSERT INTO jobs (id, principal, workspace, name, work, cron, secret_hash, holder, recurring, next_at, created_at)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11
		WHERE (SELECT COUNT(*) FROM jobs WHERE principal = $2 AND workspace = $3 AND holder IN ('', $12)) < $13`,
		j.id, p.Name, p.Workspace, j.name, stored, j.cron, j.secretHash, j.holder, j.recurring, j.nextAt, now.UnixMilli(), s.holder, maxJobs)
	if err == nil && !added {
		return fmt.Errorf("there are %d jobs and triggers, which is the limit; delete one first", maxJobs)
	}
	return err
}

func (s *Scheduler) encodePrompt(ctx context.Context, call *tool.Call, prompt string) (string, error) {
	if strings.TrimSpace(prompt) == "" || len(prompt) > maxPromptBytes || strings.ContainsRune(prompt, 0) {
		return "", fmt.Errorf("the prompt must be text of 1 to %d bytes", maxPromptBytes)
	}
	rights, err := s.Rights(ctx, call)
	return string(tool.JSON(storedPrompt{promptVersion, prompt, rights})), err
}

func (s *Scheduler) remove(ctx context.Context, p *tool.Account, id string, timed bool) (bool, error) {
	return s.change(ctx, "DELETE FROM jobs WHERE id = $1 AND principal = $2 AND workspace = $3 AND (cron <> '') = $4", id, p.Name, p.Workspace, timed)
}

// claim moves a due job on. Of all the processes that try, one wins.
func (s *Scheduler) claim(ctx context.Context, j job, now time.Time) (won bool, err error) {
	if next, err := nextTime(j.cron, now); err == nil && j.recurring {
		return s.change(ctx, "UPDATE jobs SET next_at = $3 WHERE id = $1 AND next_at = $2", j.id, j.nextAt, next.UnixMilli())
	}
	return s.change(ctx, "DELETE FROM jobs WHERE id = $1", j.id)
}

func (s *Scheduler) beginRun(ctx context.Context, id string, j job) error {
	now := time.Now()
	if _, err := s.change(ctx, "DELETE FROM job_runs WHERE principal = $1 AND workspace = $2 AND started_at < $3", j.account, j.workspace, now.Add(-keptFor).UnixMilli()); err != nil {
		return err
	}
	_, err := s.change(ctx, "INSERT INTO job_runs (id, job, principal, workspace, status, log, started_at) VALUES ($1, $2, $3, $4, $5, '', $6)",
		id, j.id, j.account, j.workspace, running, now.UnixMilli())
	return err
}

func (s *Scheduler) endRun(ctx context.Context, id, status, log string) error {
	_, err := s.change(ctx, "UPDATE job_runs SET status = $2, log = $3 WHERE id = $1", id, status, log)
	return err
}

// describeRuns lists an account's latest runs, of one job or with "" of all. With a run's id it gives that one and its log.
func (s *Scheduler) describeRuns(ctx context.Context, p *tool.Account, jobID, runID string) (string, error) {
	var text strings.Builder
	err := s.Store.Each(ctx, func(rows *sql.Rows) error {
		var id, job, status, log string
		var startedAt int64
		err := rows.Scan(&id, &job, &status, &startedAt, &log)
		started := time.UnixMilli(startedAt)
		if status == running && time.Since(started) > runLimit {
			status = interrupted // its process was killed
		}
		fmt.Fprintf(&text, "%s of %s, started %s: %s\n%s", id, job, showTime(started), status, log)
		return err
	}, `SELECT id, job, status, started_at, CASE WHEN id = $4 THEN log ELSE '' END FROM job_runs
		WHERE principal = $1 AND workspace = $2 AND $3 IN ('', job) AND $4 IN ('', id) ORDER BY started_at DESC LIMIT $5`,
		p.Name, p.Workspace, jobID, runID, listedRuns)
	switch {
	case err != nil || text.Len() > 0:
		return text.String(), err
	case runID != "":
		return "", errors.New("there is no run with that id; runs are kept for 30 days")
	}
	return "No runs yet.", nil
}

func showTime(t time.Time) string { return t.Format("Mon 2006-01-02 15:04 MST") }

// runLog keeps the end of what a run writes, since its answer is there.
type runLog struct {
	mu   sync.Mutex // guards the fields below
	text []byte
	cut  bool
}

func (l *runLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if len(l.text) > maxLogBytes {
		l.text, l.cut = l.text[len(l.text)-maxLogBytes:], true
	}
	return len(p), nil
}

func (l *runLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := strings.ReplaceAll(strings.ToValidUTF8(string(l.text), ""), "\x00", "")
	if l.cut {
		return "[The start is cut; the audit log has every call.]\n" + text
	}
	return text
}
