package task_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/builtin/task"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// join starts a conversation with a connection of its own to the database in state.
func join(t *testing.T, state string, account tool.Account) *tooltest.Session {
	db := store.New(state)
	t.Cleanup(func() { db.Close() })
	s := tooltest.New(t, task.New(db).Tools()...)
	s.Template.Conversation = tool.NewConversation(&account)
	return s
}

func ada() tool.Account { return tool.Account{Name: "ada", Workspace: "/project"} }

// play runs lines of the form: Tool input => text of the result, led by ! if it fails.
func play(t *testing.T, s *tooltest.Session, script string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		call, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		name, input, _ := strings.Cut(call, " ")
		want, fails := strings.CutPrefix(want, "!")
		result := s.Run(name, input)
		if got := strings.ReplaceAll(result.String(), "\n", " | "); result.IsError != fails || !strings.Contains(got, want) {
			t.Errorf("%s\ngot (error %v) %s\nwant %s", call, result.IsError, got, want)
		}
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLimits(t *testing.T) {
	state := t.TempDir()
	s, db := join(t, state, ada()), store.New(state)
	defer db.Close()
	play(t, s, `TaskCreate {"subject":"first","description":"d"} => #1`)
	// One chain of 20,000 tasks, of which the last waits for 500.
	err := db.Tx(t.Context(), func(tx *sql.Tx) error {
		_, err := tx.ExecContext(t.Context(), `
			WITH RECURSIVE n (id) AS (SELECT 2 UNION ALL SELECT id + 1 FROM n WHERE id < 20000)
			INSERT INTO tasks (principal, list, id, subject, description, active_form, metadata)
			SELECT principal, list, id, 's', 'd', '', '{}' FROM n, task_lists;
			UPDATE task_lists SET last_id = 20000;
			INSERT INTO task_blocks SELECT principal, list, id - 1, id FROM tasks WHERE id > 1;
			INSERT INTO task_blocks SELECT principal, list, id, 20000 FROM tasks WHERE id < 500`)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	play(t, s, `
		TaskCreate {"subject":"more","description":"d"} => !the list is full
		TaskUpdate {"taskId":"1","addBlockedBy":["19999"]} => !#1 and #19999 would wait for each other
		TaskUpdate {"taskId":"20000","addBlockedBy":["600"]} => !more than 500
		TaskUpdate {"taskId":"2","status":"deleted"} => deleted
		TaskCreate {"subject":"more","description":"d"} => #20001
		TaskUpdate {"taskId":"1","metadata":{"a":"`+strings.Repeat("x", 200_000)+`"}} => !at most 65536 bytes`)
	if response := s.Run("TaskList", `{}`).Response(); strings.Contains(string(response), "description") {
		t.Error("a listing loads descriptions")
	}
}

func TestTodos(t *testing.T) {
	play(t, join(t, t.TempDir(), ada()), `
		TodoRead {} => empty
		TodoWrite {"todos":[{"content":"a","status":"completed","activeForm":"A"},{"content":"b","status":"pending","activeForm":"B"}]} => 1 completed, 0 in progress, 1 pending
		TodoWrite {"todos":[{"content":" ","status":"pending","activeForm":""}]} => !todos[0]
		TodoRead {} => [completed] a | [pending] b
		TodoWrite {"todos":[]} => 0 pending
		TodoRead {} => empty`)
}

func TestDependenciesAndClaims(t *testing.T) {
	play(t, join(t, t.TempDir(), ada()), `
		TaskList {} => no tasks
		TaskCreate {"subject":"design","description":"d","metadata":{"a":1,"big":12345678901234567890}} => Created #1 [pending] design
		TaskCreate {"subject":"build","description":"d"} => #2
		TaskCreate {"subject":"ship","description":"d"} => #3
		TaskCreate {"subject":" ","description":"d"} => !subject is empty
		TaskUpdate {"taskId":"2","addBlockedBy":["1"],"addBlocks":["#3"]} => (blocked by #1)
		TaskUpdate {"taskId":"1","subject":"renamed","addBlockedBy":["3"]} => !cycle
		TaskUpdate {"taskId":"1","addBlocks":["1"]} => !cycle
		TaskUpdate {"taskId":"1","addBlocks":["9"]} => !no task has the id "9"
		TaskUpdate {"taskId":"2","owner":"x"} => !blocked by #1
		TaskUpdate {"taskId":"2","status":"in_progress"} => !blocked by #1
		TaskUpdate {"taskId":"1","owner":"x","status":"in_progress","metadata":{"a":null,"b":true}} => #1 [in_progress] design (owner: x)
		TaskUpdate {"taskId":"1","owner":"x","status":"in_progress"} => (owner: x)
		TaskUpdate {"taskId":"1","owner":"y"} => !someone else
		TaskGet {"taskId":"1"} => d | Blocks: #2 | Metadata: {"b":true,"big":12345678901234567890}
		TaskUpdate {"taskId":"1","status":"completed"} => [completed]
		TaskUpdate {"taskId":"1","status":"in_progress"} => !completed already
		TaskUpdate {"taskId":"2","owner":"y"} => (owner: y)
		TaskUpdate {"taskId":"2","owner":""} => build
		TaskList {} => #2 [pending] build | #3 [pending] ship (blocked by #2) | #1 [completed]
		TaskUpdate {"taskId":"2","status":"deleted"} => [deleted]
		TaskUpdate {"taskId":"3","status":"in_progress"} => [in_progress]
		TaskGet {"taskId":"2"} => !no task
		TaskCreate {"subject":"next","description":""} => #4`)
}

func TestRacesHaveOneWinner(t *testing.T) {
	for name, input := range map[string]func(i int) string{
		"by owner":  func(i int) string { return fmt.Sprintf(`{"taskId":"1","owner":"agent%d"}`, i) },
		"by status": func(int) string { return `{"taskId":"1","status":"in_progress"}` },
		"a cycle":   func(i int) string { return fmt.Sprintf(`{"taskId":"%d","addBlocks":["%d"]}`, 1+i, 2-i) },
	} {
		t.Run(name, func(t *testing.T) {
			state := t.TempDir()
			sessions := []*tooltest.Session{join(t, state, ada()), join(t, state, ada())}
			for _, s := range sessions {
				play(t, s, `TaskCreate {"subject":"a","description":""} => Created`)
			}
			var wins atomic.Int32
			var racing sync.WaitGroup
			for i, s := range sessions {
				racing.Go(func() {
					if !s.Run("TaskUpdate", input(i)).IsError {
						wins.Add(1)
					}
				})
			}
			racing.Wait()
			if wins.Load() != 1 {
				t.Errorf("%d won", wins.Load())
			}
		})
	}
}

func TestListsAreScoped(t *testing.T) {
	state := t.TempDir()
	named := func(account tool.Account) *tooltest.Session {
		s := join(t, state, account)
		s.Template.Env = tool.Env{"CLAUDE_CODE_TASK_LIST_ID=release"}
		return s
	}
	elsewhere, other := tool.Account{Name: "ada", Workspace: "/other"}, tool.Account{Name: "bob", Workspace: "/project"}
	play(t, join(t, state, ada()), `TaskCreate {"subject":"own","description":""} => #1`)
	play(t, named(ada()), `TaskCreate {"subject":"named","description":""} => #1`)
	play(t, join(t, state, ada()), `TaskList {} => own`)
	play(t, named(elsewhere), `TaskList {} => named`)
	for _, s := range []*tooltest.Session{join(t, state, elsewhere), join(t, state, other), named(other)} {
		play(t, s, `TaskList {} => no tasks`)
	}
}

// refusing blocks the events whose name and fields hold its text.
type refusing string

func (r refusing) Raise(_ context.Context, event tool.Event) tool.Reaction {
	return tool.Reaction{Blocked: strings.Contains(event.Name+string(event.Fields), string(r)), Reason: "not yet"}
}

func TestHooksBlock(t *testing.T) {
	s := join(t, t.TempDir(), ada())
	s.Template.Events = refusing(`TaskCreated{"task_id":"1","task_subject":"a"`)
	play(t, s, `
		TaskCreate {"subject":"a","description":""} => !not yet
		TaskList {} => no tasks`)
	s.Template.Events = refusing("TaskCompleted")
	play(t, s, `
		TaskCreate {"subject":"a","description":""} => #2
		TaskUpdate {"taskId":"2","status":"completed"} => !not yet
		TaskList {} => [pending]`)
}
