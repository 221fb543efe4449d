package schedule

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// machine is a state folder that several processes share, each with a connection of its own.
type machine struct {
	t       *testing.T
	dir     string
	session *tooltest.Session
	first   *Scheduler
	runs    atomic.Int64
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, dir: t.TempDir()}
	m.first = m.process()
	m.session = tooltest.New(t, m.first.Tools()...)
	return m
}

func (m *machine) process() *Scheduler {
	s := New(Options{
		Store: store.New(m.dir), Log: slog.Default(),
		Account: func(string, string) *tool.Account { return m.session.Template.Conversation.Account },
		Rights:  func(context.Context, *tool.Call) (json.RawMessage, error) { return []byte("{}"), nil },
		Run: func(_ context.Context, work Work) error {
			m.runs.Add(1)
			_, err := io.WriteString(work.Log, "ran: "+work.Prompt)
			return err
		},
	})
	m.t.Cleanup(func() {
		s.Close()
		s.Store.Close()
	})
	return s
}

// fire has the processes look at once, that long from now, and checks how many runs there have been in all.
func (m *machine) fire(after time.Duration, want int64, processes ...*Scheduler) {
	m.t.Helper()
	now := time.Now().Add(after)
	var looking sync.WaitGroup
	for _, s := range processes {
		looking.Go(func() {
			if err := s.Fire(m.t.Context(), now); err != nil {
				m.t.Error(err)
			}
			s.runs.Wait()
		})
	}
	looking.Wait()
	if m.runs.Load() != want {
		m.t.Fatalf("after %v there were %d runs, not %d", after, m.runs.Load(), want)
	}
}

func (m *machine) call(name, input, want string) string {
	m.t.Helper()
	text := m.session.Run(name, input).String()
	if !strings.Contains(text, want) {
		m.t.Fatalf("%s %s: %q is not in %q", name, input, want, text)
	}
	return text
}

func TestADurableJobFiresOnceAmongManyProcesses(t *testing.T) {
	m := newMachine(t)
	m.call("CronCreate", `{"cron":"* * * * *","prompt":"tidy","durable":true}`, "Scheduled")
	m.session.Template.Conversation.End()
	others := []*Scheduler{m.process(), m.process(), m.process(), m.process()}
	m.fire(-time.Minute, 0, others...)
	m.fire(time.Minute, 1, others...)
	m.fire(24*time.Hour, 2, others...)
	_, runs, _ := strings.Cut(m.call("CronList", `{}`, "completed"), "Runs:\n")
	m.call("CronList", `{"run_id":"`+strings.Fields(runs)[0]+`"}`, "ran: tidy")
}

func TestOtherJobsEnd(t *testing.T) {
	m := newMachine(t)
	m.call("CronCreate", `{"cron":"* * * * *","prompt":"a","recurring":false,"durable":true}`, "once")
	m.fire(time.Minute, 1, m.first, m.process())
	m.fire(time.Hour, 1, m.first)

	id := strings.Fields(m.call("CronCreate", `{"cron":"* * * * *","prompt":"b","durable":true}`, "Scheduled"))[1]
	m.call("CronDelete", `{"id":"`+id+`"}`, "Deleted")
	m.call("CronDelete", `{"id":"`+id+`"}`, "no job")

	m.call("CronCreate", `{"cron":"* * * * *","prompt":"c"}`, "until its conversation ends")
	m.fire(time.Minute, 1, m.process())
	m.fire(time.Minute, 2, m.first)
	m.session.Template.Conversation.End()
	m.fire(time.Hour, 2, m.first)
}

func TestJobsBelongToTheirCreator(t *testing.T) {
	m := newMachine(t)
	id := strings.Fields(m.call("CronCreate", `{"cron":"* * * * *","prompt":"mine","durable":true}`, "Scheduled"))[1]
	elsewhere := m.process()
	elsewhere.Account = func(string, string) *tool.Account { return nil }
	m.fire(time.Minute, 0, elsewhere)
	m.fire(time.Minute, 1, m.first)
	m.session.Template.Conversation.Account.Name = "another"
	m.call("CronList", `{}`, "No jobs are scheduled.\n\nRuns:\nNo runs yet.")
	m.call("CronDelete", `{"id":"`+id+`"}`, "no job")
}

func TestBadJobsAreRefused(t *testing.T) {
	m := newMachine(t)
	m.call("CronCreate", `{"cron":"every day","prompt":"x"}`, "five fields")
	m.call("CronCreate", `{"cron":"0 0 30 2 *","prompt":"x"}`, "names no time")
	m.call("CronCreate", `{"cron":"* * * * *","prompt":" "}`, "prompt must be")
	for range maxJobs {
		m.call("CronCreate", `{"cron":"0 9 * * 7","prompt":"x"}`, "next at Sun")
	}
	m.call("CronCreate", `{"cron":"* * * * *","prompt":"x"}`, "limit")
}

func TestEitherDayFieldMatches(t *testing.T) {
	saturday := time.Date(2027, 1, 2, 12, 0, 0, 0, time.Local)
	if next, err := nextTime("0 9 15 * 1", saturday); err != nil || next.Day() != 4 {
		t.Errorf("the next time is %v (%v)", next, err)
	}
}
