package audit

import (
	"bytes"
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// Filter picks records. Each field left empty accepts all.
type Filter struct {
	// Tool is a name or a glob, in any letter case.
	Tool                    string
	Principal, Conversation string
	Workspace               string
	Decision, Outcome       string
	// Text must occur in the input or the reason.
	Text  string
	Since time.Time
	// Before pages back: only records older than it pass.
	Before time.Time
}

// Matches reports whether the record passes.
func (f *Filter) Matches(r *Record) bool {
	named, _ := path.Match(strings.ToLower(cmp.Or(f.Tool, "*")), strings.ToLower(r.Tool))
	is := func(want, got string) bool { return want == "" || want == got }
	return (named || f.Tool == "") && is(f.Principal, r.Principal) && is(f.Conversation, r.Conversation) && is(f.Workspace, r.Workspace) &&
		is(f.Decision, r.Decision) && is(f.Outcome, string(r.Outcome)) && !r.Time.Before(f.Since) && (f.Before.IsZero() || r.Time.Before(f.Before)) &&
		(bytes.Contains(r.Input, []byte(f.Text)) || strings.Contains(r.Summary()+"\n"+r.Reason, f.Text))
}

// Summary is the part of the input that says most about the call.
func (r *Record) Summary() string {
	for _, key := range []string{"command", "file_path", "notebook_path", "url", "pattern", "query"} {
		if text := rawjson.Text(r.Input, key); text != "" {
			return text
		}
	}
	return string(r.Input)
}

// Judgeable reports whether the part of the input that rules look at was kept whole.
func (r *Record) Judgeable() bool {
	summary := r.Summary()
	return r.Input != nil && !strings.Contains(summary, CutMark) && !strings.Contains(summary, masked)
}
