package audit

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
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
	is := func(want, got string) bool { return want == "" || want == got }
	return f.namesTool(r.Tool) && is(f.Principal, r.Principal) && is(f.Conversation, r.Conversation) && is(f.Workspace, r.Workspace) &&
		is(f.Decision, r.Decision) && is(f.Outcome, string(r.Outcome)) && f.spans(r.Time) &&
		(bytes.Contains(r.Input, []byte(f.Text)) || strings.Contains(r.Reason, f.Text) || bytes.ContainsRune(r.Input, '\\') && holdsText(r.Input, f.Text))
}

// holdsText looks through the strings in a JSON value, as they read without their escapes.
func holdsText(value []byte, text string) bool {
	for _, member := range rawjson.Members(value) {
		if holdsText(member, text) {
			return true
		}
	}
	for element := range rawjson.Elements(value) {
		if holdsText(element, text) {
			return true
		}
	}
	return strings.Contains(rawjson.Text(value), text)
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

func (f *Filter) namesTool(name string) bool {
	if f.Tool == "" {
		return true
	}
	named, _ := path.Match(strings.ToLower(f.Tool), strings.ToLower(name))
	return named
}

// prefilter returns a test that every line which matches passes, and that spares most others their decoding.
func (f *Filter) prefilter() func(line []byte) bool {
	var needed [][]byte
	for _, value := range []string{f.Principal, f.Conversation, f.Workspace, f.Decision, f.Outcome} {
		if value != "" && !strings.ContainsFunc(value, mayBeEscaped) {
			needed = append(needed, []byte(`"`+value+`"`))
		}
	}
	// The input is as the client spelt it, which may be with \u for any character.
	var text []byte
	if !strings.ContainsFunc(f.Text, mayBeEscaped) && !strings.Contains(f.Text, "/") {
		text = []byte(f.Text)
	}
	ours := []byte(`{"v":` + strconv.Itoa(Version) + `,"time":"`)
	return func(line []byte) bool {
		rest, known := bytes.CutPrefix(line, ours)
		if !known {
			return true
		}
		for _, value := range needed {
			if !bytes.Contains(rest, value) {
				return false
			}
		}
		if !bytes.Contains(line, text) && !bytes.Contains(rest, []byte(`\u`)) {
			return false
		}
		if stamp, _, _ := bytes.Cut(rest, []byte(`"`)); !f.Before.IsZero() || !f.Since.IsZero() {
			if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil && !f.spans(at) {
				return false
			}
		}
		before, name, found := bytes.Cut(rest, []byte(`,"tool":"`))
		name, _, _ = bytes.Cut(name, []byte(`"`))
		return f.Tool == "" || !found || bytes.Contains(before, []byte(`"input":`)) || bytes.ContainsRune(name, '\\') || f.namesTool(string(name))
	}
}

func mayBeEscaped(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`"\<>&`, c) }

func (f *Filter) spans(at time.Time) bool {
	return !at.Before(f.Since) && (f.Before.IsZero() || at.Before(f.Before))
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
	return r.Input != nil && !strings.Contains(summary, cutMark) && !strings.Contains(summary, secret.Placeholder)
}
