package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
)

// Filter picks records. Each field left empty accepts all.
type Filter struct {
	// Tool is a name or a glob, in any letter case.
	Tool                  string
	Account, Conversation string
	Workspace             string
	Decision, Outcome     string
	// AnsweredBy is who allowed or declined the call, in any letter case.
	AnsweredBy string
	// Text must occur in the input, the reason or the effect, in any letter case.
	Text  string
	Since time.Time
	// Before pages back: only records older than it pass.
	Before time.Time
	// Keep, if set, has the last word.
	Keep func(*Record) bool
}

// Matches reports whether the record passes.
func (f *Filter) Matches(r *Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	sameConversation := is(f.Conversation, r.Conversation) || f.Conversation == r.Parent
	sameCaller := is(f.Account, r.Account) && sameConversation && is(f.Workspace, r.Workspace)
	sameApprover := f.AnsweredBy == "" || strings.EqualFold(f.AnsweredBy, r.AnsweredBy)
	sameResult := is(f.Decision, r.Decision) && is(f.Outcome, string(r.Outcome))
	passes := sameCaller && sameApprover && sameResult && f.matchesTool(r.Tool) && f.matchesTime(r.Time) && f.matchesText(r)
	return passes && (f.Keep == nil || f.Keep(r))
}

// matchesText looks at the input as it is written, and as it reads without its escapes.
func (f *Filter) matchesText(r *Record) bool {
	if f.Text == "" {
		return true
	}
	wanted := bytes.ToLower([]byte(f.Text))
	isIn := func(text []byte) bool { return bytes.Contains(bytes.ToLower(text), wanted) }
	if isIn([]byte(r.Reason)) || isIn([]byte(r.Effect)) || isIn(r.Input) {
		return true
	}
	if !bytes.ContainsRune(r.Input, '\\') {
		return false
	}
	for decoded := range rawjson.Texts(r.Input) {
		if isIn(decoded) {
			return true
		}
	}
	return false
}

// Check refuses a filter that no record could pass, whose empty answer would read as "it never happened".
func (f *Filter) Check() error {
	outcomes := []Outcome{OK, Failed, Refused, Invalid, Cancelled, Running}
	_, badGlob := path.Match(f.Tool, "")
	switch {
	case !slices.Contains([]string{"", "allow", "ask", "deny"}, f.Decision):
		return fmt.Errorf("the decision %q is not allow, ask or deny", f.Decision)
	case f.Outcome != "" && !slices.Contains(outcomes, Outcome(f.Outcome)):
		return fmt.Errorf("the outcome %q is not one of %v", f.Outcome, outcomes)
	case badGlob != nil:
		return fmt.Errorf("the tool %q is not a name or a glob: %w", f.Tool, badGlob)
	}
	return nil
}

func (f *Filter) matchesTool(name string) bool {
	if f.Tool == "" {
		return true
	}
	named, _ := path.Match(strings.ToLower(f.Tool), strings.ToLower(name))
	return named
}

func (f *Filter) matchesTime(at time.Time) bool {
	return !at.Before(f.Since) && (f.Before.IsZero() || at.Before(f.Before))
}

// Summary is the part of the input that says most about the call.
func (r *Record) Summary() string {
	for _, key := range []string{"command", "file_path", "notebook_path", "url", "pattern", "query", "call"} {
		if text := rawjson.Text(r.Input, key); text != "" {
			return text
		}
	}
	return string(r.Input)
}

// Line says what the record is about: the effect that a call met, or else its summary, with a file named from the workspace.
func (r *Record) Line() string {
	if r.Workspace == "" {
		return cmp.Or(r.Effect, r.Summary())
	}
	return strings.TrimPrefix(cmp.Or(r.Effect, r.Summary()), r.Workspace+string(filepath.Separator))
}

// Judgeable reports whether the part of the input that rules look at was kept whole.
func (r *Record) Judgeable() bool {
	summary := r.Summary()
	return r.Input != nil && !strings.Contains(summary, cutMark) && !strings.Contains(summary, secret.Placeholder)
}
