package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// rule is a parsed Tool or Tool(specifier). At most one of the patterns is set.
type rule struct {
	config.Rule
	verdict Verdict
	// tool is a built-in's own name, or else the name as written.
	tool    string
	builtin bool
	family  tool.RuleFamily
	// approver is set if only someone else may answer the rule's ask.
	approver *config.Approver
	// reason is the sentence given when the rule decides a whole call.
	reason string
	// doubt says why the rule looks mistaken.
	doubt string

	command    *commandPattern
	path       *pathPattern
	param      *paramPattern
	host       hostPattern
	repository repositoryPattern
	// name matches an agent type or a skill.
	name wildcard
}

func (r *rule) bare() bool {
	return r.command == nil && r.path == nil && r.param == nil && r.host == "" && r.name == "" && r.repository.name == ""
}

func parseRule(written config.Rule, verdict Verdict, places Places) (*rule, error) {
	name, spec, hasSpec := strings.Cut(strings.TrimSpace(written.Text), "(")
	name = strings.TrimSpace(name)
	spec, closed := strings.CutSuffix(spec, ")")
	spec = strings.TrimSpace(spec)
	switch {
	case name == "":
		return nil, errors.New("it names no tool; write Tool or Tool(specifier)")
	case strings.ContainsAny(written.Text, "\x00\x01\x02\x03"):
		return nil, errors.New("it holds a control character")
	case hasSpec && !closed:
		return nil, errors.New("it does not end with a closing parenthesis")
	case !isToolName(name):
		return nil, errors.New("that is no tool name; write one Tool or Tool(specifier) for each rule")
	case hasSpec && spec == "":
		return nil, fmt.Errorf("the parentheses are empty; write %s for every use", name)
	}
	r := &rule{Rule: written, verdict: verdict, tool: name, reason: "The " + string(verdict) + " rule " + written.Text + " matches."}
	if builtin := places.Builtins.find(name); builtin != nil {
		r.tool, r.builtin, r.family = builtin.Name, true, builtin.Rules
	}
	server, _, hasServer := strings.Cut(strings.TrimPrefix(name, "mcp__"), "__")
	withinOneServer := hasServer && !strings.Contains(server, "*")
	if verdict == Allow && strings.Contains(name, "*") && !withinOneServer {
		return nil, errors.New("an allow rule takes * only after a server's name, as in mcp__server__*")
	}
	if !r.builtin && !strings.Contains(name, "__") && !strings.Contains(name, "*") {
		r.doubt = fmt.Sprintf("no built-in tool is called %s; for a server's tools write mcp__%[1]s or server__%[1]s", name)
	}
	if !hasSpec || spec == "*" && !r.family.TakesPath() {
		return r, nil
	}
	return r, r.parseSpecifier(spec, places)
}

// isToolName lets only an upstream's tool have a space or a colon.
func isToolName(name string) bool {
	if strings.ContainsAny(name, "),\t\n") {
		return false
	}
	return strings.Contains(name, "__") || !strings.ContainsAny(name, " :")
}

// specifier is what stands in a rule's parentheses.
type specifier struct {
	text string
	// key and value are the parts around the first colon. isParam is set if key could be a parameter's name.
	key, value string
	isParam    bool
}

func (r *rule) parseSpecifier(text string, places Places) (err error) {
	key, value, hasColon := strings.Cut(text, ":")
	isWord := key != "" && !strings.ContainsFunc(key, func(c rune) bool { return !isNameChar(c) && c != '-' })
	spec := specifier{text: text, key: key, value: strings.TrimSpace(value), isParam: hasColon && isWord}
	switch {
	case r.tool == gitRule:
		r.repository, err = parseRepository(spec)
		return err
	case r.family.TakesCommand():
		return r.parseCommandSpecifier(spec, places)
	case r.family.TakesPath():
		return r.parsePathSpecifier(spec, places)
	case r.family == tool.WebFetchRules && key != "prompt":
		if key != "domain" {
			return errors.New("write WebFetch(domain:example.com)")
		}
		r.host, err = parseHost(spec.value)
		return err
	case r.family == tool.SkillRules && key != "args", r.family == tool.AgentRules && !slices.Contains(agentParams, key):
		name := strings.TrimSuffix(strings.TrimSuffix(text, " *"), ":*")
		r.name = wildcard(strings.TrimPrefix(name, "/"))
		if r.name == "" {
			return errors.New("the name is empty")
		}
		return nil
	case spec.isParam:
		return r.parseParam(key, spec.value)
	}
	return fmt.Errorf("%s takes no such specifier; write %[1]s or %[1]s(parameter:pattern)", r.tool)
}

func (r *rule) parseCommandSpecifier(spec specifier, places Places) (err error) {
	// timeout:* is the program timeout with any arguments.
	namesParam := slices.Contains(commandParams, spec.key) || spec.key == "timeout" && spec.value != "*"
	switch {
	case spec.isParam && namesParam:
		return r.parseParam(spec.key, spec.value)
	case spec.isParam && spec.key == "command" && spec.value != "*":
		r.doubt = fmt.Sprintf("it can never match; write %s(%s)", r.tool, spec.value)
	case strings.Contains(spec.text, ":* "):
		r.doubt = `":*" stands for any arguments only at the end; elsewhere write " *"`
	}
	r.command, err = parseCommand(spec.text, places.Home, r.family == tool.PowerShellRules)
	return err
}

func (r *rule) parsePathSpecifier(spec specifier, places Places) error {
	isDrive := len(spec.key) == 1
	switch {
	case spec.isParam && slices.Contains(pathParams, spec.key):
		r.doubt = fmt.Sprintf("it can never match; write %s(%s)", r.tool, spec.value)
	case spec.isParam && !isDrive:
		return r.parseParam(spec.key, spec.value)
	}
	return r.parsePath(spec.text, places)
}

// The parameters that a specifier could be mistaken for, by family.
var (
	commandParams = []string{"run_in_background", "dangerouslyDisableSandbox", "description"}
	pathParams    = []string{"file_path", "path", "notebook_path"}
	agentParams   = []string{"description", "prompt", "subagent_type", "model", "effort", "name", "isolation", "mode", "run_in_background", "team_name"}
)

func (r *rule) parseParam(key, value string) error {
	if r.builtin && r.verdict == Allow {
		return errors.New("a built-in tool's parameter can be matched only in deny and ask rules")
	}
	r.param = &paramPattern{key, wildcard(value)}
	return nil
}

// wildcard is a pattern in which * stands for any text.
type wildcard string

func (w wildcard) matches(text string) bool { return matchWild(string(w), "*", text) }

// matchWild matches text against a pattern in which star stands for any text.
func matchWild(pattern, star, text string) bool {
	head, pattern, wild := strings.Cut(pattern, star)
	text, ok := strings.CutPrefix(text, head)
	if !ok || !wild {
		return ok && text == ""
	}
	for {
		head, pattern, wild = strings.Cut(pattern, star)
		if !wild {
			return strings.HasSuffix(text, head)
		}
		_, text, ok = strings.Cut(text, head)
		if !ok {
			return false
		}
	}
}
