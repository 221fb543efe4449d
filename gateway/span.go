package gateway

import (
	"context"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/trace"
)

// Traces reports whether calls are traced.
func (g *Gateway) Traces() bool { return g.options.Traces != nil }

// beginSpan continues the client's trace, or that of the call which made this one.
func (j *job) beginSpan(ctx context.Context) context.Context {
	if j.gateway.options.Traces == nil {
		return ctx
	}
	if j.parent == nil && j.call.Client != nil {
		ctx = trace.WithParent(ctx, rawjson.Text(j.call.Client.Params(), "_meta", "traceparent"))
	}
	ctx, j.span = j.gateway.options.Traces.Start(ctx)
	return ctx
}

// endSpan names things as OpenTelemetry's conventions for MCP do. The input stays out.
func (j *job) endSpan() {
	r := &j.record
	if j.span != nil {
		j.span.End("tools/call "+r.Tool, r.Outcome != audit.OK, map[string]string{
			"mcp.method.name": "tools/call", "gen_ai.tool.name": r.Tool, "gen_ai.tool.call.id": r.ID, "gen_ai.conversation.id": r.Conversation,
			"user.name": r.Account, "toolgate.decision": r.Decision, "toolgate.outcome": string(r.Outcome),
		})
	}
}
