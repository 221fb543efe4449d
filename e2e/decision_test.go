//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestCheckSaysWhatACallGets(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	w.settings(object{"permissions": object{"deny": []string{"Bash(rm *)"}, "ask": []string{"Bash(git push *)"}}})
	c := w.stdio(dial{})
	for _, command := range []string{"ls", "make", "git push", "rm x", "make > " + quote(w.path("~/log"))} {
		got, verdict := c.call("Bash", object{"command": command}), "allow"
		if strings.HasPrefix(got.text, "Refused") {
			verdict = "deny"
		} else if strings.HasPrefix(got.text, "Approval needed") {
			verdict = "ask"
		}
		if checked := w.must("check", "Bash", encode(object{"command": command})); !strings.HasPrefix(checked, verdict) {
			t.Errorf("%s: check says %q, and the call %q", command, checked, got.text)
		}
	}
}

func TestResourcesAndPromptsTakeThePipeline(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		w.servers(object{"up": fixture("sdk", nil)})
		read := func(c *client) string {
			result, err := c.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "memo://one"})
			if err != nil {
				return err.Error()
			}
			return result.Contents[0].Text
		}
		get := func(c *client) string {
			result, err := c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "up__greet", Arguments: map[string]string{"who": "you"}})
			if err != nil {
				return err.Error()
			}
			return result.Messages[0].Content.(*mcp.TextContent).Text
		}
		c := open(dial{}, "--tools", "")
		contains(t, read(c), "content of memo://one")
		contains(t, get(c), "hello you")
		contains(t, w.must("audit", "--json"), "ReadMcpResourceTool", "memo://one", "GetMcpPrompt", "up__greet")

		asking := []string{"--settings", `{"permissions": {"ask": ["mcp__up"]}}`}
		c = open(dial{}, asking...)
		contains(t, read(c), "Approval needed")
		contains(t, get(c), "Approval needed")
		c = open(answering("", object{"decision": "once"}), asking...)
		contains(t, read(c), "content of memo://one")
		contains(t, get(c), "hello you")

		blocking := object{"matcher": "ReadMcpResourceTool|GetMcpPrompt", "hooks": []object{{"type": "command", "command": "echo not today >&2; exit 2"}}}
		c = open(dial{}, "--settings", encode(object{"hooks": object{"PreToolUse": []object{blocking}}}))
		contains(t, read(c), "not today")
		contains(t, get(c), "not today")
	})
}
