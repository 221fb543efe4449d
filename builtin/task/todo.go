package task

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// Todo is a step in a conversation's own list.
type Todo struct {
	Content    string `json:"content"`
	Status     string `json:"status" enum:"pending,in_progress,completed"`
	ActiveForm string `json:"activeForm" desc:"The step while in progress, as in Running tests"`
}

// Done reports whether the step is completed.
func (t Todo) Done() bool { return t.Status == completed }

func (t Todo) String() string { return "[" + t.Status + "] " + termtext.Line(t.Content, maxLine) }

type todoList struct {
	mu    sync.Mutex // guards todos, which is replaced and never changed
	todos []Todo
}

// Todos returns a conversation's list. The slice must not be changed.
func (t *Tasks) Todos(c *tool.Conversation) []Todo {
	list := t.todos.Of(c)
	list.mu.Lock()
	defer list.mu.Unlock()
	return list.todos
}

func (l *todoList) replace(todos []Todo) (old []Todo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, l.todos = append([]Todo{}, l.todos...), todos
	return old
}

type todoInput struct {
	Todos []Todo `json:"todos" max:"200"`
}

type todoResponse struct {
	Old []Todo `json:"oldTodos"`
	New []Todo `json:"newTodos"`
}

func (t *Tasks) todoWrite() *tool.Tool {
	spec := tool.Spec{
		Name: "TodoWrite", Idempotent: true,
		Description: "Replace this conversation's to-do list; send all of it each time. Use it for work of three or more steps, " +
			"with one in_progress, and mark each completed as you finish it. The list ends with the conversation.",
	}
	return bookkeeping(spec, func(_ context.Context, call *tool.Call, in todoInput) (*tool.Result, error) {
		count := map[string]int{}
		for i, todo := range in.Todos {
			if strings.TrimSpace(todo.Content) == "" || max(len(todo.Content), len(todo.ActiveForm)) > maxLine {
				return nil, fmt.Errorf("todos[%d] must have content of 1 to %d bytes, and no longer an activeForm; the list is unchanged", i, maxLine)
			}
			count[todo.Status]++
		}
		old := t.todos.Of(call.Conversation).replace(in.Todos)
		text := fmt.Sprintf("Saved: %d completed, %d in progress, %d pending.", count[completed], count[inProgress], count[pending])
		return respond(text, nil, todoResponse{old, in.Todos}), nil
	})
}

func (t *Tasks) todoRead() *tool.Tool {
	spec := tool.Spec{
		Name: "TodoRead", ReadOnly: true, Idempotent: true, Deferred: true,
		Description: "Show this conversation's to-do list, when the last TodoWrite is no longer in view.",
	}
	return bookkeeping(spec, func(_ context.Context, call *tool.Call, _ struct{}) (*tool.Result, error) {
		todos := t.Todos(call.Conversation)
		if len(todos) == 0 {
			return tool.Text("The to-do list is empty."), nil
		}
		lines := make([]string, len(todos))
		for i, todo := range todos {
			lines[i] = todo.String()
		}
		return respond(strings.Join(lines, "\n"), nil, todoInput{todos}), nil
	})
}
