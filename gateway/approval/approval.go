// Package approval keeps the calls that wait for a person. An approval is a
// row, so any process can answer it; it is bound to one exact call of one conversation,
// expires, and is deleted as it is used. Its answer, and what that grants, are kept apart from it.
package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/policy"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// MaxPending is how many approvals may wait for one account. Beyond it the oldest go.
const MaxPending = 200

// ErrNotPending is returned for an id that is unknown, expired or already answered.
var ErrNotPending = errors.New("no such approval is waiting: it may have expired or been answered; toolgate approvals lists those that are")

// Verdict is a person's answer.
type Verdict string

// The verdicts. Pending is the absence of one.
const (
	Pending Verdict = ""
	Once    Verdict = "once"
	Session Verdict = "session"
	Always  Verdict = "always"
	Denied  Verdict = "denied"
	// Edits allows an edit, and all others in the workspace until the conversation ends.
	Edits Verdict = "edits"
)

// IsLasting reports whether a verdict allows more than the one call.
func (v Verdict) IsLasting() bool { return v == Session || v == Edits || v == Always }

// maxNoteBytes is how much of a note is kept.
const maxNoteBytes = 8 << 10

// Answer is a verdict, and what the person said with it.
type Answer struct {
	Verdict Verdict `json:"verdict,omitempty"`
	// Note reaches the model with a refusal, as the person's reason or what they want instead.
	Note string `json:"note,omitempty"`
}

// Approval is one call that a person is asked about.
type Approval struct {
	ID      string `json:"id"`
	Account string `json:"principal"`
	Request
	Answer
	AnsweredBy string    `json:"settled_by,omitempty"`
	Created    time.Time `json:"created"`
	Expires    time.Time `json:"expires"`

	// fingerprint names the call, whichever conversation makes it.
	fingerprint string
}

// Request is what the person is shown.
type Request struct {
	Tool      string `json:"tool"`
	Workspace string `json:"workspace"`
	Dir       string `json:"dir"`
	Reason    string `json:"reason"`
	// Conversation is the id of the one that asks, Client its program, and Agent the type of the sub-agent that calls, if one does.
	Conversation string `json:"conversation,omitempty"`
	Client       string `json:"client,omitempty"`
	Agent        string `json:"agent,omitempty"`
	// Summary is the call in one line, with its secrets masked. Description is what the model says that it is for.
	Summary     string `json:"summary,omitempty"`
	Description string `json:"description,omitempty"`
	// Preview is the command, diff or input. Omitted counts the bytes at its end that only [Store.WholePreview] has.
	Preview string `json:"preview"`
	Omitted int    `json:"omitted_bytes,omitempty"`
	// MidRun is set if a command has come to this as it ran.
	MidRun bool `json:"mid_run,omitempty"`
	// LeavesSandbox is set if a yes runs a command with all of the person's rights.
	LeavesSandbox bool `json:"leaves_sandbox,omitempty"`
	// Rules and Excluded are what "always" adds to permissions.allow and sandbox.excludedCommands.
	Rules    []string `json:"rules,omitempty"`
	Excluded []string `json:"excluded_commands,omitempty"`
	// IsEdit is set if the verdict Edits is on offer.
	IsEdit bool `json:"is_edit,omitempty"`
	// Everywhere has "always" hold in all of the user's projects.
	Everywhere bool `json:"everywhere,omitempty"`
	// RulesHoldSecret keeps them out of the records that outlast the approval.
	RulesHoldSecret bool `json:"rules_hold_secret,omitempty"`
	// SavedIn is where "always" is kept, unless that is the project.
	SavedIn string `json:"saved_in,omitempty"`
	// Approvers, if any, are groups: only someone in all of them, other than the caller, can allow the call.
	Approvers []string `json:"approvers,omitempty"`
}

// AnswerableBy reports whether the approval is this person's to answer.
func (a *Approval) AnswerableBy(person *tool.Account) bool {
	if a.Approvers == nil {
		return a.Account == person.Name
	}
	isCaller := strings.EqualFold(a.Account, person.Name) // one person can have a user in each of two spellings
	return !isCaller && !slices.ContainsFunc(a.Approvers, func(group string) bool { return !slices.Contains(person.Groups, group) })
}

// Approver says who can allow a call that has approvers.
func (r Request) Approver() string {
	return "another person in the group " + strings.Join(r.Approvers, " and the group ")
}

// NotYours is the error for anyone else who tries to allow such a call.
func (r Request) NotYours() error {
	return fmt.Errorf("only %s can allow this call, one time, in the console", r.Approver())
}

// Describe is the text that a person decides on.
func (r Request) Describe() string {
	preview := strings.TrimRight(r.Preview, "\n")
	if r.Omitted > 0 {
		preview += fmt.Sprintf("\n[%d more bytes are not shown; the console and toolgate approve show all]", r.Omitted)
	}
	return fmt.Sprintf("%s wants to run in %s:\n\n%s\n\n%s", r.Tool, r.Dir, preview, r.Reason)
}

// rulesFor returns the allow rules that a verdict gives.
func (r Request) rulesFor(verdict Verdict) []string {
	switch {
	case !verdict.IsLasting():
		return nil
	case verdict == Edits && r.IsEdit:
		return []string{policy.AllEdits}
	}
	return r.Rules
}

// Saves reports whether a verdict adds to the settings.
func (r Request) Saves(verdict Verdict) bool {
	return verdict == Always && (r.Rules != nil || r.Excluded != nil)
}

// Grants says what a verdict lets through.
func (r Request) Grants(verdict Verdict) string {
	rules := strings.Join(r.Rules, ", ")
	switch {
	case verdict == Once:
		return "this call, one time"
	case verdict == Edits && r.IsEdit:
		return "all edits in the workspace until the conversation ends"
	case verdict == Session && rules != "":
		return rules + " until the conversation ends"
	case verdict == Always && r.Excluded != nil:
		return strings.Join(r.Excluded, ", ") + " outside the sandbox, saved in the project's local settings"
	case verdict == Always && r.Everywhere && r.SavedIn == "":
		return rules + " in all your projects, saved in your own settings"
	case verdict == Always && rules != "":
		return rules + ", saved in " + cmp.Or(r.SavedIn, "the project's local settings")
	default:
		return "this exact call until the conversation ends (no rule can be saved for it)"
	}
}

// Save hands what "always" grants to save.
func (r Request) Save(save func(config.Addition) error) error {
	if r.Rules != nil {
		if err := save(config.Addition{Key: "permissions.allow", Values: r.Rules, Everywhere: r.Everywhere}); err != nil {
			return err
		}
	}
	if r.Excluded != nil {
		return save(config.Addition{Key: "sandbox.excludedCommands", Values: r.Excluded})
	}
	return nil
}
