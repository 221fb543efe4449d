package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/toolgate/toolgate/config"
)

// rule is a parsed Tool or Tool(specifier). At most one of the patterns is set.
type rule struct {
	config.Rule
	verdict Verdict
	tool    string
	builtin bool
	// reason is the sentence given when the rule decides a whole call.
	reason string
	// doubt says why the rule looks mistaken.
	doubt string

	command *commandPattern
	path    *pathPattern
	param   *paramPattern
	host    hostPattern
	// name matches an agent type or a skill.
	name wildcard
}

func (r *rule) bare() bool {
	return r.command == nil && r.path == nil && r.param == nil && r.host == "" && r.name == ""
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
	case strings.ContainsAny(name, "),\t\n") || strings.ContainsAny(name, " :") && !strings.Contains(name, "__"):
		return nil, errors.New("that is no tool name; write one Tool or Tool(specifier) for each rule")
	case hasSpec && spec == "":
		return nil, fmt.Errorf("the parentheses are empty; write %s for every use", name)
	}
	r := &rule{Rule: written, verdict: verdict, tool: name, reason: "The " + string(verdict) + " rule " + written.Text + " matches."}
	if canonical, ok := canonicalNames()[nameKey(name)]; ok {
		r.tool, r.builtin = canonical, true
	}
	if server, _, ok := strings.Cut(strings.TrimPrefix(name, "mcp__"), "__"); verdict == Allow && strings.Contains(name, "*") && (!ok || strings.Contains(server, "*")) {
		return nil, errors.New("an allow rule takes * only after a server's name, as in mcp__server__*")
	}
	if !r.builtin && !strings.Contains(name, "__") && !strings.Contains(name, "*") {
		r.doubt = fmt.Sprintf("no built-in tool is called %s; for a server's tools write mcp__%[1]s or server__%[1]s", name)
	}
	if !hasSpec || spec == "*" && !takesPath(r.tool) {
		return r, nil
	}
	return r, r.parseSpecifier(spec, places)
}

func takesPath(name string) bool {
	return slices.Contains([]string{"Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep", "LSP"}, name)
}

func takesCommand(name string) bool {
	return name == "Bash" || name == "Monitor" || name == "PowerShell"
}

func (r *rule) parseSpecifier(spec string, places Places) (err error) {
	key, value, isParam := strings.Cut(spec, ":")
	value = strings.TrimSpace(value)
	isParam = isParam && key != "" && !strings.ContainsFunc(key, func(c rune) bool { return !isNameChar(c) && c != '-' })
	switch {
	case takesCommand(r.tool):
		if isParam && (key == "run_in_background" || key == "dangerouslyDisableSandbox" || key == "description" || key == "timeout" && value != "*") {
			return r.parseParam(key, value)
		}
		if key == "command" && value != "*" && isParam {
			r.doubt = fmt.Sprintf("it can never match; write %s(%s)", r.tool, value)
		} else if strings.Contains(spec, ":* ") {
			r.doubt = `":*" stands for any arguments only at the end; elsewhere write " *"`
		}
		r.command, err = parseCommand(spec, places.Home, r.tool == "PowerShell")
	case takesPath(r.tool):
		if isParam && (key == "file_path" || key == "path" || key == "notebook_path") {
			r.doubt = fmt.Sprintf("it can never match; write %s(%s)", r.tool, value)
		} else if isParam && len(key) > 1 {
			return r.parseParam(key, value)
		}
		return r.parsePath(spec, places)
	case r.tool == "WebFetch" && key != "prompt":
		if key != "domain" {
			return errors.New("write WebFetch(domain:example.com)")
		}
		r.host, err = parseHost(value)
	case r.tool == "Skill" && key != "args", r.tool == "Agent" && !slices.Contains(agentParams, key):
		r.name = wildcard(strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(spec, " *"), ":*"), "/"))
		if r.name == "" {
			return errors.New("the name is empty")
		}
	case isParam:
		return r.parseParam(key, value)
	default:
		return fmt.Errorf("%s takes no such specifier; write %[1]s or %[1]s(parameter:pattern)", r.tool)
	}
	return err
}

var agentParams = []string{"description", "prompt", "subagent_type", "model", "effort", "name", "isolation", "mode", "run_in_background", "team_name"}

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
		if head, pattern, wild = strings.Cut(pattern, star); !wild {
			return strings.HasSuffix(text, head)
		}
		if _, text, ok = strings.Cut(text, head); !ok {
			return false
		}
	}
}

// hostPattern is a host, * for all, or *.domain for all hosts under it. Any other * stays within one label.
type hostPattern string

func parseHost(text string) (hostPattern, error) {
	text = strings.ToLower(strings.TrimSuffix(text, "."))
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return hostPattern(address.Unmap().String()), nil
	}
	if text == "" || strings.ContainsAny(text, "/:@ ?#") {
		return "", errors.New("a domain is a host name alone, with no scheme, port or path, as in domain:example.com")
	}
	ascii, err := idna.Punycode.ToASCII(text)
	return hostPattern(ascii), err
}

func (h hostPattern) matches(host string) bool {
	if h == "*" {
		return true
	}
	host = strings.ToLower(strings.Trim(strings.TrimSuffix(host, "."), "[]"))
	pattern, anyDepth := strings.CutPrefix(string(h), "*.")
	want, got := strings.Split(pattern, "."), strings.Split(host, ".")
	if anyDepth {
		if len(got) <= len(want) {
			return false
		}
		got = got[len(got)-len(want):]
	}
	return slices.EqualFunc(want, got, func(w, label string) bool { return wildcard(w).matches(label) })
}
