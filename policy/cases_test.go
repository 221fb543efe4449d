package policy_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/policy"
)

// check decides a request, and holds Explain and Suggest to the same answer.
func (f *fixture) check(label string, p *policy.Policy, req policy.Request, want []string) {
	f.Helper()
	got := p.Decide(req)
	if !slices.Contains(want, string(got.Verdict)) {
		f.Errorf("%s: got %s, want %v: %s", label, got.Verdict, want, got.Reason)
	}
	if explained := p.Explain(req); explained.Verdict != got.Verdict || got.Reason == "" || strings.Contains(got.Reason, "\x00") {
		f.Errorf("%s: Decide says %+v, Explain %+v", label, got, explained)
	}
	req.Grants = p.Suggest(req)
	if req.Grants != nil && got.Verdict == policy.Ask && p.Decide(req).Verdict != policy.Allow {
		f.Errorf("%s: the suggested %q do not allow it", label, req.Grants)
	}
}

// The cases in testdata are model-labelled.
func TestRecordedCases(t *testing.T) {
	f := newFixture(t)
	data, err := os.ReadFile("testdata/cases.jsonl")
	must(t, err)
	for line := range strings.Lines(string(data)) {
		var c struct {
			ID, Tool    string
			Want        []string
			Permissions struct {
				Allow, Ask, Deny []string
				DefaultMode      string
			}
			Input struct {
				Command, Path, URL string
				File               string `json:"file_path"`
			}
		}
		must(t, json.Unmarshal([]byte(line), &c))
		settings := []string{"mode " + c.Permissions.DefaultMode}
		for verdict, rules := range map[string][]string{"allow ": c.Permissions.Allow, "ask ": c.Permissions.Ask, "deny ": c.Permissions.Deny} {
			for _, rule := range rules {
				settings = append(settings, verdict+rule)
			}
		}
		f.check(c.ID, f.policy(settings...), f.request(c.Tool, cmp.Or(c.Input.Command, c.Input.Path, c.Input.URL, c.Input.File, "{}")), c.Want)
	}
}

// TestCases runs testdata/*.txt; the README there gives the format.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			f := newFixture(t)
			data, err := os.ReadFile(file)
			must(t, err)
			var p *policy.Policy
			for line := range strings.SplitSeq(string(data), "\n") {
				want, call, _ := strings.Cut(line, " ")
				call = strings.TrimSpace(call)
				switch want {
				case "", "#":
				case "=":
					p = f.policy(strings.Split(call, " ¦ ")...)
				default:
					name := "Bash"
					if rest, ok := strings.CutPrefix(call, "@"); ok {
						name, call, _ = strings.Cut(rest, " ")
					}
					req := f.request(name, strings.ReplaceAll(call, "⏎", "\n"))
					f.check(line, p, req, strings.Split(strings.NewReplacer("never", "ask|deny", "held", "ask").Replace(want), "|"))
					if want == "held" {
						req.Sandbox = watchedSandbox
						f.check(line+" (watched)", p, req, []string{"allow"})
					}
				}
			}
		})
	}
}
