package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
)

// maxMessageBytes bounds each text that a hook sends to the model.
const maxMessageBytes = 10_000

// Outcome is what one hook said, or several merged.
type Outcome struct {
	// Verdict is "" when no hook took a side. Deny stands for "block" at events that are not about permission.
	Verdict policy.Verdict
	Reason  string
	// Hook and Source name the hook whose verdict it is.
	Hook, Source string
	// Stop asks for the whole run to end.
	Stop    bool
	Context []string
	// Input and Output replace the tool's, when set.
	Input, Output json.RawMessage
	// Grants are allow rules that a PermissionRequest hook adds for the conversation.
	Grants []string
}

// Messages is all that the hooks have to tell the model where they cannot block.
func (o Outcome) Messages() []string {
	if o.Verdict == policy.Deny {
		return append([]string{o.Reason}, o.Context...)
	}
	return o.Context
}

func (h *Hook) interpret(r reply) (Outcome, error) {
	var outcome Outcome
	object, err := findObject(r.stdout)
	text := strings.TrimSpace(string(r.stdout))
	takesPlainText := slices.Contains([]string{SessionStart, UserPromptSubmit, "WorktreeCreate"}, h.Event)
	switch {
	case object != nil:
		err = outcome.read(object)
	case err == nil && text != "" && takesPlainText:
		outcome.Context = []string{clip(text)}
	}
	switch {
	case r.blocks && h.Event != PermissionRequest:
		// Exit status 2 blocks whatever stdout holds, even if that is broken.
		outcome = Outcome{Verdict: policy.Deny, Reason: cmp.Or(clip(r.message), outcome.Reason), Stop: outcome.Stop}
		err = nil
	case r.message != "" && outcome.Verdict == "":
		outcome.Context = append(outcome.Context, clip(r.message))
	}
	if outcome.Reason == "" && outcome.Verdict != "" {
		outcome.Reason = fmt.Sprintf("The %s hook %q said %s and gave no reason.", h.Event, h.Name(), outcome.Verdict)
	}
	return outcome, err
}

// findObject returns the JSON object in a hook's output, which may have other text around it, or nil for plain text.
func findObject(stdout []byte) ([]byte, error) {
	const maxTries = 100
	stdout = bytes.TrimSpace(bytes.TrimPrefix(stdout, []byte("\xef\xbb\xbf")))
	var found []byte
	rest := stdout
	for range maxTries {
		start := bytes.IndexByte(rest, '{')
		if start < 0 {
			break
		}
		var object json.RawMessage
		err := json.NewDecoder(bytes.NewReader(rest[start:])).Decode(&object)
		if err != nil || rawjson.Check(object) != nil {
			startsOutput := len(rest) == len(stdout) && start == 0
			if startsOutput {
				return nil, fmt.Errorf("its output starts like JSON but is not: %s", termtext.Line(string(stdout), 200))
			}
			rest = rest[start+1:]
			continue
		}
		if found == nil || !mentionsDecision(found) {
			found = object
		} else if mentionsDecision(object) {
			return nil, errors.New("it printed more than one decision")
		}
		rest = rest[start+len(object):]
	}
	isWholeOutput := len(found) == len(stdout)
	switch {
	case mentionsDecision(stdout) && !mentionsDecision(found):
		return nil, fmt.Errorf("its decision is not valid JSON: %s", termtext.Line(string(stdout), 200))
	case isWholeOutput || mentionsDecision(found) || bytes.Contains(found, []byte("hookSpecificOutput")):
		return found, nil
	}
	return nil, nil
}

// mentionsDecision looks for a key such as "decision" or 'permissionDecision', in text that need not be valid JSON.
func mentionsDecision(output []byte) bool {
	return slices.ContainsFunc([]string{`ecision"`, `ecision'`, `permissionDecision`, `"continue"`}, func(mark string) bool {
		return bytes.Contains(output, []byte(mark))
	})
}

// read takes each field wherever it was put and however it was cased: a misplaced deny is still a deny.
func (o *Outcome) read(object []byte) error {
	for key, value := range rawjson.Members(object) {
		if string(value) == "null" {
			continue
		}
		var err error
		name := strings.ToLower(strings.ReplaceAll(string(key), "_", ""))
		switch name {
		case "hookspecificoutput", "decision", "permissiondecision", "behavior":
			if rawjson.IsObject(value) {
				err = o.read(value)
			} else {
				err = o.decide(plainText(value))
			}
		case "permissiondecisionreason", "reason", "message", "stopreason":
			o.Reason = cmp.Or(o.Reason, clip(plainText(value)))
			err = checkText(name, value)
		case "continue":
			if plainText(value) == "false" {
				o.Stop, o.Verdict = true, policy.Deny
			}
		case "interrupt":
			if plainText(value) == "true" {
				o.Stop, o.Verdict = true, policy.Deny
			}
		case "additionalcontext", "systemmessage":
			if text := plainText(value); text != "" {
				o.Context = append(o.Context, clip(text))
				err = checkText(name, value)
			}
		case "updatedinput":
			o.Input = value
			if !rawjson.IsObject(value) {
				err = errors.New("its updatedInput is not an object")
			}
		case "updatedtooloutput", "updatedmcptooloutput":
			o.Output = value
		case "updatedpermissions":
			o.Grants = allowRules(value)
		default:
			err = checkUnknown(string(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *Outcome) decide(word string) error {
	var verdict policy.Verdict
	switch strings.ToLower(word) {
	case "":
	case "allow", "approve":
		verdict = policy.Allow
	case "ask", "defer":
		verdict = policy.Ask
	case "deny", "block":
		verdict = policy.Deny
	default:
		return fmt.Errorf("its decision %.40q is not allow, ask or deny", word)
	}
	if strictness(verdict) > strictness(o.Verdict) {
		o.Verdict = verdict
	}
	return nil
}

// checkText refuses a decision that was put where only a message is looked for.
func checkText(key string, value []byte) error {
	if value[0] != '"' && mentionsDecision(value) {
		return fmt.Errorf("its %s holds a decision, which goes in hookSpecificOutput.permissionDecision", key)
	}
	return nil
}

// checkUnknown refuses a field that was probably meant to decide something.
func checkUnknown(key string, value []byte) error {
	meant := config.Nearest(key, []string{"hookSpecificOutput", "permissionDecision", "decision", "updatedInput", "continue"})
	isRefusingWord := slices.Contains([]string{"deny", "denied", "block", "blocked", "ask"}, strings.ToLower(rawjson.Text(value)))
	setsRefusal := string(value) == "true" && slices.Contains([]string{"deny", "block", "blocked"}, key)
	clearsApproval := string(value) == "false" && slices.Contains([]string{"allow", "allowed", "ok"}, key)
	saysNo := isRefusingWord || setsRefusal || clearsApproval
	if meant != "" || saysNo || mentionsDecision(value) {
		return fmt.Errorf("its output has the unknown field %.40q; a decision goes in hookSpecificOutput.permissionDecision", key)
	}
	return nil
}

func allowRules(updates []byte) (rules []string) {
	for update := range rawjson.Elements(updates) {
		if rawjson.Text(update, "type") != "addRules" || rawjson.Text(update, "behavior") != "allow" {
			continue
		}
		for rule := range rawjson.Elements(rawjson.Get(update, "rules")) {
			text := rawjson.Text(rule, "toolName")
			if content := rawjson.Text(rule, "ruleContent"); content != "" {
				text += "(" + content + ")"
			}
			rules = append(rules, text)
		}
	}
	return rules
}

// merge lets the strictest verdict win. Rewrites of different fields of the input all hold.
func merge(answers []Outcome, original []byte) Outcome {
	var merged Outcome
	for _, answer := range answers {
		switch {
		case strictness(answer.Verdict) > strictness(merged.Verdict):
			merged.Verdict, merged.Reason, merged.Hook, merged.Source = answer.Verdict, answer.Reason, answer.Hook, answer.Source
		case answer.Verdict == policy.Deny:
			merged.Reason += "\n" + answer.Reason
		}
		merged.Stop = merged.Stop || answer.Stop
		merged.Context = append(merged.Context, answer.Context...)
		merged.Grants = append(merged.Grants, answer.Grants...)
		if answer.Output != nil {
			merged.Output = answer.Output
		}
		if answer.Input != nil {
			merged.Input = applyRewrite(merged.Input, original, answer.Input)
		}
	}
	return merged
}

// applyRewrite makes in input the changes that turn original into rewritten.
func applyRewrite(input, original, rewritten []byte) []byte {
	if input == nil {
		return rewritten
	}
	for key := range rawjson.Members(original) {
		if rawjson.Get(rewritten, string(key)) == nil {
			input = rawjson.Set(input, string(key), nil)
		}
	}
	for key, value := range rawjson.Members(rewritten) {
		if plainText(value) != plainText(rawjson.Get(original, string(key))) {
			input = rawjson.Set(input, string(key), value)
		}
	}
	return input
}

func strictness(verdict policy.Verdict) int {
	return slices.Index([]policy.Verdict{policy.Allow, policy.Ask, policy.Deny}, verdict)
}

func clip(text string) string {
	if text, cut := termtext.Clip(text, maxMessageBytes); cut {
		return text + "… [cut]"
	}
	return text
}
