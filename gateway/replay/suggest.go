package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
)

const (
	// maxRules bounds the rules being counted. At the limit, the half that would have saved the fewest prompts is dropped.
	maxRules = 10_000
	// maxExampleBytes bounds the example kept for each.
	maxExampleBytes = 1 << 10
)

// Suggestion is an allow rule, with the number of prompts that it would have saved.
type Suggestion struct {
	Rule    string `json:"rule"`
	Prompts int    `json:"prompts"`
	Example string `json:"example"`
}

// Suggest returns the allow rules that would have saved prompts, the best first. None covers a call that a person declined.
func (h *History) Suggest(ctx context.Context) ([]Suggestion, error) {
	// Only a call that asked can have been a prompt, so the rest are not even decoded.
	asked := h.Filter
	asked.Decision = cmp.Or(asked.Decision, string(policy.Ask))
	counts := tally{byRule: map[string]Suggestion{}, declined: map[string]bool{}, denials: map[string]bool{}}
	// A call that was declined after it had been sent away may never have come back to learn so.
	err := h.Log.Read(ctx, audit.Filter{Tool: audit.AnswerTool, Since: h.Filter.Since}, func(r *audit.Record) {
		if r.Answer == string(approval.Denied) {
			counts.denials[r.Approval] = true
		}
	})
	if err != nil {
		return nil, err
	}
	if _, err := h.each(ctx, asked, counts.add); err != nil {
		return nil, err
	}
	declined := slices.Collect(maps.Keys(counts.declined))
	return slices.DeleteFunc(counts.ranked(), func(s Suggestion) bool { return policy.Covers(s.Rule, declined) }), nil
}

// Best keeps the few suggestions that are worth saving: routine rules that were needed more than once.
func Best(ranked []Suggestion) []Suggestion {
	const most = 10
	best := slices.DeleteFunc(slices.Clone(ranked), func(s Suggestion) bool { return s.Prompts < 2 || !policy.IsRoutine(s.Rule) })
	return best[:min(len(best), most)]
}

// tally counts prompts by the rules that would have saved them.
type tally struct {
	byRule map[string]Suggestion
	// declined holds the rules of calls that a person refused, and denials the ids of their approvals.
	declined, denials map[string]bool
	// unanswered holds the ids of the approvals whose last call was sent away to wait for a person.
	unanswered recent[bool]
}

func (t *tally) add(r *audit.Record, now Judgement) {
	// A call that was sent away with an approval's id, and repeated once that had an answer, was one prompt.
	wasWaiting, _ := t.unanswered.get(r.Approval)
	isRepeat := wasWaiting && r.Answer != ""
	if r.Approval != "" {
		t.unanswered.put(r.Approval, r.Answer == "")
	}
	for _, rule := range now.Suggested {
		if r.Answer == string(approval.Denied) || t.denials[r.Approval] {
			t.declined[rule] = true
			delete(t.byRule, rule)
		}
		if r.Decision == string(policy.Ask) && !isRepeat && !t.declined[rule] {
			t.count(rule, r.Summary())
		}
	}
}

func (t *tally) count(rule, call string) {
	if len(t.byRule) >= maxRules {
		for _, rare := range t.ranked()[maxRules/2:] {
			delete(t.byRule, rare.Rule)
		}
	}
	example, _ := termtext.Clip(call, maxExampleBytes)
	t.byRule[rule] = Suggestion{Rule: rule, Prompts: t.byRule[rule].Prompts + 1, Example: strings.Clone(example)}
}

func (t *tally) ranked() []Suggestion {
	suggestions := slices.AppendSeq([]Suggestion{}, maps.Values(t.byRule))
	slices.SortFunc(suggestions, func(a, b Suggestion) int {
		return cmp.Or(b.Prompts-a.Prompts, strings.Compare(a.Rule, b.Rule))
	})
	return suggestions
}
