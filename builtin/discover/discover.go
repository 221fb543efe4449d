// Package discover provides the tools that find and reach what is not in the
// tool list: ToolSearch, mcp, and the two resource tools.
package discover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

const family = "mcp"

// Servers returns an account's upstream servers.
type Servers func(*tool.Account) *upstream.Hub

// Tools returns the family.
func Tools(servers Servers) []*tool.Tool {
	return []*tool.Tool{toolSearch(), callByName(), listResources(servers), readResource(servers)}
}

type callInput struct {
	Name      string          `json:"name" desc:"The tool's name, such as server__tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

func callByName() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "mcp", Discovery: tool.CallsTools, Family: family, Destructive: true, OpenWorld: true, PagesItself: true,
		Description: "Call a tool of a connected MCP server by name, such as one that ToolSearch found. The rules for that tool apply.",
	}, func(_ context.Context, call *tool.Call, in callInput) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			if slices.ContainsFunc(call.Invoker.Tools(ctx), func(t *tool.Tool) bool { return t.Name == in.Name && t.Upstream == nil }) {
				return nil, fmt.Errorf("%s is a built-in tool; call it directly", in.Name)
			}
			result := call.Invoker.Call(ctx, tool.Call{Tool: in.Name, Input: in.Arguments, Uncapped: call.Uncapped})
			// This tool was found and did answer, so a failure is its result.
			result.UnknownTool, result.ProtocolError = false, nil
			return result, nil
		}}, nil
	})
}
