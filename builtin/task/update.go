package task

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/tool"
)

type updateInput struct {
	TaskID       string          `json:"taskId"`
	Subject      *string         `json:"subject,omitempty"`
	Description  *string         `json:"description,omitempty"`
	ActiveForm   *string         `json:"activeForm,omitempty"`
	Status       *string         `json:"status,omitempty" enum:"pending,in_progress,completed,deleted"`
	Owner        *string         `json:"owner,omitempty" desc:"Empty releases the task"`
	AddBlocks    []string        `json:"addBlocks,omitempty" max:"100" desc:"Ids that must wait for this task"`
	AddBlockedBy []string        `json:"addBlockedBy,omitempty" max:"100" desc:"Ids that this task must wait for"`
	Metadata     json.RawMessage `json:"metadata,omitempty" desc:"Merged; null removes a key"`
}

type updateResponse struct {
	Success       bool          `json:"success"`
	TaskID        ID            `json:"taskId"`
	UpdatedFields []string      `json:"updatedFields"`
	StatusChange  *statusChange `json:"statusChange,omitempty"`
	OpenBlockers  []ID          `json:"openBlockers,omitempty"`
}

type statusChange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func (t *Tasks) updateTool() *tool.Tool {
	spec := tool.Spec{
		Name: "TaskUpdate", NeedsWorkspace: true, Deferred: true, Idempotent: true,
		Description: "Change, claim, complete or delete a task of the workspace's list. Setting owner or status in_progress claims it, " +
			"which fails if it is blocked or someone else has it. Dependencies cannot form a cycle.",
	}
	return bookkeeping(spec, func(ctx context.Context, call *tool.Call, in updateInput) (*tool.Result, error) {
		notes, err := t.announceCompletion(ctx, call, in)
		if err != nil {
			return nil, err
		}
		var task *Task
		var response updateResponse
		err = t.use(ctx, call, func(l list) (err error) {
			task, response, err = in.update(ctx, l, call.Conversation.ID)
			return err
		})
		if err != nil {
			return nil, err
		}
		return respond("Updated "+task.line(), notes, response), nil
	})
}

func (t *Tasks) announceCompletion(ctx context.Context, call *tool.Call, in updateInput) ([]string, error) {
	if !in.sets(completed) {
		return nil, nil
	}
	task, err := t.get(ctx, call, in.TaskID)
	if err != nil || task.Status == completed {
		return nil, err
	}
	return raise(ctx, call, "TaskCompleted", task)
}

func (in *updateInput) sets(status string) bool { return in.Status != nil && *in.Status == status }

// update makes all of the changes, or with an error none.
func (in *updateInput) update(ctx context.Context, l list, conversation string) (task *Task, response updateResponse, err error) {
	if _, err := l.lock(ctx, 0); err != nil {
		return nil, response, err
	}
	task, err = l.find(ctx, in.TaskID)
	if err != nil {
		return nil, response, err
	}
	before := task.Status
	response = updateResponse{Success: true, TaskID: task.ID, UpdatedFields: in.apply(task)}
	if task.Status != before {
		response.StatusChange = &statusChange{before, task.Status}
	}
	if task.Status == deleted {
		return task, response, l.remove(ctx, task.ID)
	}
	if err := task.validate(); err != nil {
		return nil, response, err
	}
	if err := in.link(ctx, l, task.ID); err != nil {
		return nil, response, err
	}
	if err := in.claim(ctx, l, task, conversation); err != nil {
		return nil, response, err
	}
	if err := l.save(ctx, task); err != nil {
		return nil, response, err
	}
	task, err = l.get(ctx, in.TaskID)
	if err == nil {
		response.OpenBlockers = task.BlockedBy
	}
	return task, response, err
}

// apply changes the task in memory, and names the fields that differ.
func (in *updateInput) apply(task *Task) []string {
	changed := []string{}
	note := func(name string, differs bool) {
		if differs {
			changed = append(changed, name)
		}
	}
	set := func(name string, field, value *string) {
		if value != nil {
			note(name, *field != *value)
			*field = *value
		}
	}
	set("subject", &task.Subject, in.Subject)
	set("description", &task.Description, in.Description)
	set("activeForm", &task.ActiveForm, in.ActiveForm)
	set("status", &task.Status, in.Status)
	set("owner", &task.Owner, in.Owner)
	merged := mergeMetadata(task.Metadata, in.Metadata)
	note("metadata", string(merged) != string(task.Metadata))
	task.Metadata = merged
	note("blocks", len(in.AddBlocks) > 0)
	note("blockedBy", len(in.AddBlockedBy) > 0)
	return changed
}

func (in *updateInput) link(ctx context.Context, l list, id ID) error {
	if len(in.AddBlocks)+len(in.AddBlockedBy) == 0 {
		return nil
	}
	for i, name := range slices.Concat(in.AddBlocks, in.AddBlockedBy) {
		other, err := l.find(ctx, name)
		if err != nil {
			return err
		}
		blocker, blocked := id, other.ID
		if i >= len(in.AddBlocks) {
			blocker, blocked = blocked, blocker
		}
		if err := l.block(ctx, blocker, blocked); err != nil {
			return err
		}
	}
	return l.refuseCycle(ctx, id)
}

// claim takes the task if the update asks for that, or says what stands in the way.
func (in *updateInput) claim(ctx context.Context, l list, task *Task, conversation string) error {
	var owner string
	if in.Owner != nil {
		owner = *in.Owner
	}
	if owner == "" && !in.sets(inProgress) {
		return nil
	}
	if won, err := l.claim(ctx, task.ID, owner, task.Status, conversation); won || err != nil {
		return err
	}
	held, err := l.get(ctx, in.TaskID)
	switch {
	case err != nil:
		return err
	case held.Status == completed:
		return fmt.Errorf("#%d is completed already; to reopen it, set its status to pending first", held.ID)
	case len(held.BlockedBy) > 0:
		return fmt.Errorf("#%d cannot be claimed while it is blocked by %s", held.ID, join(held.BlockedBy))
	}
	return fmt.Errorf(`someone else has claimed %s; pick another task. If they have stopped, release it with owner "" and status pending`, held.line())
}
