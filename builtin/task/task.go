// Package task provides a conversation's to-do list, and the tasks that all of a workspace's processes share.
package task

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

const (
	family = "tasks"

	pending    = "pending"
	inProgress = "in_progress"
	completed  = "completed"
	deleted    = "deleted"

	maxLine = 1000
	maxText = 64 << 10
)

// Tasks is the family of tools.
type Tasks struct {
	store *store.Store
	todos tool.Slot[*todoList]
}

// New returns the family. It opens nothing.
func New(s *store.Store) *Tasks {
	return &Tasks{store: s, todos: tool.Slot[*todoList]{New: func(*tool.Conversation) *todoList { return new(todoList) }}}
}

// Tools lists the family's tools.
func (t *Tasks) Tools() []*tool.Tool {
	return []*tool.Tool{t.todoWrite(), t.todoRead(), t.createTool(), t.getTool(), t.listTool(), t.updateTool()}
}

// bookkeeping builds a tool with no effects: keeping lists needs no permission, and is part of planning.
func bookkeeping[In any](spec tool.Spec, run func(context.Context, *tool.Call, In) (*tool.Result, error)) *tool.Tool {
	spec.Family = family
	return tool.New(spec, func(_ context.Context, call *tool.Call, in In) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) { return run(ctx, call, in) }}, nil
	})
}

type createInput struct {
	Subject     string          `json:"subject" desc:"A short imperative title"`
	Description string          `json:"description" desc:"Enough for someone else to do it"`
	ActiveForm  string          `json:"activeForm,omitempty" desc:"The title while in progress"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
}

type taskResponse struct {
	Task *Task `json:"task"`
}

func (t *Tasks) createTool() *tool.Tool {
	spec := tool.Spec{
		Name: "TaskCreate", NeedsWorkspace: true, Deferred: true,
		Description: "Add a task to the workspace's list, which outlives this conversation and is shared with other agents. For your own steps use TodoWrite.",
	}
	return bookkeeping(spec, func(ctx context.Context, call *tool.Call, in createInput) (*tool.Result, error) {
		task := &Task{
			summary:     summary{Subject: in.Subject, Status: pending},
			Description: in.Description, ActiveForm: in.ActiveForm, Metadata: mergeMetadata(nil, in.Metadata),
		}
		if err := task.validate(); err != nil {
			return nil, err
		}
		// The hook is told the id, but must not run under the list's lock.
		err := t.use(ctx, call, func(l list) (err error) {
			task.ID, err = l.reserve(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		notes, err := raise(ctx, call, "TaskCreated", task)
		if err != nil {
			return nil, err
		}
		if err := t.use(ctx, call, func(l list) error { return l.insert(ctx, task) }); err != nil {
			return nil, err
		}
		return respond("Created "+task.line(), notes, taskResponse{task}), nil
	})
}

type getInput struct {
	TaskID string `json:"taskId"`
}

func (t *Tasks) getTool() *tool.Tool {
	spec := tool.Spec{
		Name: "TaskGet", NeedsWorkspace: true, Deferred: true, ReadOnly: true, Idempotent: true,
		Description: "Show one task of the workspace's list in full, with its description and dependencies. Read it before you start on it.",
	}
	return bookkeeping(spec, func(ctx context.Context, call *tool.Call, in getInput) (*tool.Result, error) {
		task, err := t.get(ctx, call, in.TaskID)
		if err != nil {
			return nil, err
		}
		lines := []string{task.line(), task.Description}
		if len(task.Blocks) > 0 {
			lines = append(lines, "Blocks: "+join(task.Blocks))
		}
		if task.Status == inProgress && task.ActiveForm != "" {
			lines = append(lines, "Now: "+task.ActiveForm)
		}
		if string(task.Metadata) != "{}" {
			lines = append(lines, "Metadata: "+string(task.Metadata))
		}
		return respond(strings.Join(lines, "\n"), nil, taskResponse{task}), nil
	})
}

func (t *Tasks) listTool() *tool.Tool {
	spec := tool.Spec{
		Name: "TaskList", NeedsWorkspace: true, Deferred: true, ReadOnly: true, Idempotent: true,
		Description: "List the workspace's shared tasks with status, owner and open blockers. One that is pending, unowned and unblocked is free to claim.",
	}
	return bookkeeping(spec, func(ctx context.Context, call *tool.Call, _ struct{}) (*tool.Result, error) {
		var response struct {
			Tasks []*summary `json:"tasks"`
		}
		err := t.use(ctx, call, func(l list) (err error) {
			response.Tasks, err = l.summaries(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(response.Tasks) == 0 {
			return respond("There are no tasks.", nil, response), nil
		}
		// Open tasks come first, so that a long history cannot push them past a cut.
		var open, done []string
		for _, task := range response.Tasks {
			if task.Status == completed {
				done = append(done, task.line())
			} else {
				open = append(open, task.line())
			}
		}
		return respond(strings.Join(slices.Concat(open, done), "\n"), nil, response), nil
	})
}

// use runs work in one transaction on the caller's list.
func (t *Tasks) use(ctx context.Context, call *tool.Call, work func(list) error) error {
	account := call.Conversation.Account
	name := "workspace " + account.Workspace
	if named := call.Env.Get("CLAUDE_CODE_TASK_LIST_ID"); named != "" {
		name = "named " + named
	}
	return t.store.Tx(ctx, func(tx *sql.Tx) error { return work(list{tx, account.Name, name}) })
}

func (t *Tasks) get(ctx context.Context, call *tool.Call, id string) (task *Task, err error) {
	err = t.use(ctx, call, func(l list) error {
		task, err = l.get(ctx, id)
		return err
	})
	return task, err
}

// raise runs an event's hooks, and returns what they have to say. One that blocks is an error.
func raise(ctx context.Context, call *tool.Call, event string, task *Task) ([]string, error) {
	reaction := call.Events.Raise(ctx, tool.Event{Name: event, Fields: tool.JSON(struct {
		ID          ID     `json:"task_id"`
		Subject     string `json:"task_subject"`
		Description string `json:"task_description"`
	}{task.ID, task.Subject, task.Description})})
	if reaction.Blocked {
		return nil, fmt.Errorf("a %s hook refused, so nothing was changed: %s", event, reaction.Reason)
	}
	return reaction.Context, nil
}

func respond[T any](text string, notes []string, response T) *tool.Result {
	result := tool.Text(strings.Join(append([]string{text}, notes...), "\n"))
	result.Response = tool.Respond(func() T { return response })
	return result
}

func (t *summary) line() string {
	line := fmt.Sprintf("#%d [%s] %s", t.ID, t.Status, termtext.Line(t.Subject, maxLine))
	if t.Owner != "" {
		line += " (owner: " + termtext.Line(t.Owner, maxLine) + ")"
	}
	if len(t.BlockedBy) > 0 {
		line += " (blocked by " + join(t.BlockedBy) + ")"
	}
	return line
}

func (t *Task) validate() error {
	switch {
	case strings.TrimSpace(t.Subject) == "":
		return errors.New("subject is empty")
	case max(len(t.Subject), len(t.ActiveForm), len(t.Owner)) > maxLine:
		return fmt.Errorf("subject, activeForm and owner hold at most %d bytes each; put the rest in description", maxLine)
	case max(len(t.Description), len(t.Metadata)) > maxText:
		return fmt.Errorf("description and metadata hold at most %d bytes each; put the rest in a file and name it", maxText)
	case strings.ContainsRune(t.Subject+t.Description+t.ActiveForm+t.Owner, 0):
		return errors.New("a task's text cannot hold a NUL byte")
	}
	return nil
}

// mergeMetadata applies the keys of one JSON object to another. A null removes its key.
func mergeMetadata(old, changes json.RawMessage) json.RawMessage {
	merged := map[string]json.RawMessage{}
	for _, object := range []json.RawMessage{old, changes} {
		if len(object) > 2*maxText {
			return object // too much to be worth decoding, and refused later
		}
		for key, value := range rawjson.Members(object) {
			merged[string(key)] = value
			if string(value) == "null" {
				delete(merged, string(key))
			}
		}
	}
	return tool.JSON(merged)
}
