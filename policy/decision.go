package policy

import (
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/config"
)

// Verdict is the answer to a request.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// The sources of an allow that no settings file gave.
const (
	SourceSession = "this conversation"
	SourceHook    = "a hook"
)

// Decision is a verdict and its grounds.
type Decision struct {
	Verdict Verdict
	// Reason is a sentence for a model or a person. Rule and Source are set if a rule decided.
	Reason, Rule, Source string
	// Matches are all the deny and ask rules that match, or might, in any layer.
	Matches []Match
	// Parts explain each part of the call. Only [Policy.Explain] fills them in.
	Parts []Part
	// Personal marks an ask that no allow rule lifts and only a person may answer.
	Personal bool
	// ModelMayAnswer marks an ask that every layer which made it leaves to a model, being in mode auto.
	ModelMayAnswer bool
}

// Match is a rule that restricts a call.
type Match struct {
	Verdict      Verdict
	Rule, Source string
	// Approver is set if the rule is one of an entry of the setting "approvers".
	Approver *config.Approver
}

// Part is the decision on one command or other effect.
type Part struct {
	Text                 string
	Verdict              Verdict
	Reason, Rule, Source string
}

// Approvers returns the entries of the setting "approvers" that bind the call.
func (d Decision) Approvers() (approvers []*config.Approver) {
	for _, match := range d.Matches {
		if match.Approver != nil && !slices.Contains(approvers, match.Approver) {
			approvers = append(approvers, match.Approver)
		}
	}
	return approvers
}

// weight orders decisions from the loosest to the strictest.
func (d Decision) weight() int {
	switch {
	case d.Verdict == Deny:
		return 4
	case d.Personal:
		return 3
	case d.Verdict == Ask:
		return 2
	case d.Rule != "":
		return 1
	}
	return 0
}

// weightier returns a, unless b is stricter.
func weightier(a, b Decision) Decision {
	if b.weight() > a.weight() {
		return b
	}
	return a
}

// strictest joins a layer's decision to that of those below it. A layer can only object.
func strictest(below, layer Decision) Decision {
	if layer.Verdict != Ask && layer.Verdict != Deny {
		return below
	}
	joined := weightier(below, layer)
	if below.Personal && layer.Personal && layer.Verdict == below.Verdict {
		joined = layer // its reason is the more particular
	}
	joined.Matches = slices.Concat(below.Matches, layer.Matches)
	joined.ModelMayAnswer = layer.ModelMayAnswer && (below.ModelMayAnswer || below.Verdict == Allow)
	return joined
}

func (r *rule) decision() Decision {
	return Decision{Verdict: r.verdict, Reason: r.reason, Rule: r.Text, Source: r.Source, Personal: r.verdict == Ask}
}

func allowed(reason string) Decision { return Decision{Verdict: Allow, Reason: reason} }

func decided(verdict Verdict, format string, args ...any) Decision {
	return Decision{Verdict: verdict, Reason: fmt.Sprintf(format, args...)}
}

func personal(format string, args ...any) Decision {
	return Decision{Verdict: Ask, Reason: fmt.Sprintf(format, args...), Personal: true}
}
