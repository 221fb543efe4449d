// Package replay puts the calls in the audit log to the present rules, to suggest rules and to show what new ones would change.
//
// It reads the log once and keeps no record, so its memory does not grow with the log.
package replay

import (
	"context"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// History is the past calls in one account's workspace, and the means to judge them again.
type History struct {
	Log     *audit.Log
	Filter  audit.Filter
	Account *tool.Account
	// KeepModes has each call judged in the permission mode that it was made in, for rules that choose none.
	KeepModes bool
	// Mode, if set, is the mode in which all are judged.
	Mode tool.Mode
	// Check judges a call by the present rules, and runs nothing.
	Check func(context.Context, tool.Call) (Judgement, error)
}

// Judgement is what the present rules say of a call.
type Judgement struct {
	Verdict policy.Verdict
	Reason  string
	// Suggested are allow rules that would lift an ask.
	Suggested []string
}

// each judges the workspace's calls that pass the filter, oldest first. It counts those that it cannot judge.
func (h *History) each(ctx context.Context, filter audit.Filter, visit func(*audit.Record, Judgement)) (unjudged int, err error) {
	workspace := h.Account.Workspace
	var judged recent[*Judgement]
	err = h.Log.Read(ctx, filter, func(r *audit.Record) {
		inWorkspace := r.Workspace == workspace || fspath.Within(workspace, r.Workspace)
		isCall := r.Decision != "" && r.During == ""
		if !isCall || !inWorkspace {
			return
		}
		key := rawjson.Digest(r.Tool, string(r.Input), r.Workspace, r.Dir, r.Mode)
		now, known := judged.get(key)
		if !known {
			now = h.judge(ctx, r)
			judged.put(key, now)
		}
		if now == nil {
			unjudged++
		} else {
			visit(r, *now)
		}
	})
	return unjudged, err
}

// judge returns nil for a call whose input was masked or cut, or is no longer valid.
func (h *History) judge(ctx context.Context, r *audit.Record) *Judgement {
	if !r.Judgeable() {
		return nil
	}
	conversation := tool.NewConversation(h.Account)
	defer conversation.End()
	conversation.SetRoot(r.Workspace)
	conversation.SetDir(r.Dir)
	conversation.SetMode(h.Mode)
	if h.KeepModes && h.Mode == "" {
		conversation.SetMode(tool.Mode(r.Mode))
	}
	now, err := h.Check(ctx, tool.Call{Tool: r.Tool, Input: r.Input, Conversation: conversation})
	if err != nil {
		return nil
	}
	return &now
}

// Change is a past call that the present rules decide otherwise.
type Change struct {
	Time   time.Time      `json:"time"`
	Tool   string         `json:"tool"`
	Call   string         `json:"call"`
	Was    string         `json:"was"`
	Now    policy.Verdict `json:"now"`
	Reason string         `json:"reason"`
}

// Totals counts the calls that Changes has read.
type Totals struct {
	Judged, Changed int
	// Unjudged could not be judged again, as their input was masked or cut.
	Unjudged int
}

// Changes gives visit each call that would now be decided otherwise, oldest first.
func (h *History) Changes(ctx context.Context, visit func(Change)) (totals Totals, err error) {
	totals.Unjudged, err = h.each(ctx, h.Filter, func(r *audit.Record, now Judgement) {
		totals.Judged++
		if wouldChange(r, now) {
			totals.Changed++
			visit(Change{Time: r.Time, Tool: r.Tool, Call: r.Summary(), Was: r.Decision, Now: now.Verdict, Reason: now.Reason})
		}
	})
	return totals, err
}

// wouldChange leaves out what hooks and session grants decided, unless a rule would now overrule them.
func wouldChange(r *audit.Record, now Judgement) bool {
	heldByHook := strings.HasPrefix(r.Rule, audit.HookRulePrefix) && r.Decision != string(policy.Allow)
	granted := r.Source == policy.SourceSession || r.Source == policy.SourceHook
	// No grant lifts an ask for which no allow rule can be suggested.
	alwaysAsks := now.Verdict == policy.Ask && now.Suggested == nil
	switch {
	case string(now.Verdict) == r.Decision:
		return false
	case heldByHook:
		return now.Verdict == policy.Deny
	case granted:
		return now.Verdict == policy.Deny || alwaysAsks
	default:
		return true
	}
}
