package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// request is a client's request with all that its transport knows.
type request struct {
	wire.Message
	clientInfo
	paramFields
	modern  bool
	state   *accountState
	account *tool.Account
	// session is nil for a modern request over HTTP.
	session *session
	// header is nil on stdio and SSE.
	header http.Header
	out    sender
	// lifetime ends when the request is answered or cancelled. Nothing may be sent for it after that.
	lifetime context.Context
}

// paramFields are the members of a request's params that the server reads, as JSON.
// They are found in one pass, since looking for each would scan the arguments again.
type paramFields struct {
	tool, arguments, meta, requestState, task []byte
}

// identify finds the request's generation and, in a modern one, what the client says of itself.
func (r *request) identify() error {
	if key, found := rawjson.Repeated(r.Params); found {
		return wire.Errorf(jsonrpc.CodeInvalidParams, "params has %.80q twice", key)
	}
	for key, value := range rawjson.Members(r.Params) {
		switch string(key) {
		case "name":
			r.tool = value
		case "arguments":
			r.arguments = value
		case "_meta":
			r.meta = value
		case "requestState":
			r.requestState = value
		case "task":
			r.task = value
		}
	}
	var version string
	declared := clientInfo{revision: wire.Modern}
	for key, value := range rawjson.Members(r.meta) {
		switch string(key) {
		case mcp.MetaKeyProtocolVersion:
			version = rawjson.Text(value)
		case mcp.MetaKeyClientCapabilities:
			declared.capabilities = value
		case mcp.MetaKeyClientInfo:
			declared.name = rawjson.Text(value, "name")
		case mcp.MetaKeyLogLevel:
			declared.logLevel = rawjson.Text(value)
		}
	}
	if err := r.checkVersionHeader(version); err != nil {
		return err
	}
	switch {
	case version == wire.Modern && !rawjson.IsObject(declared.capabilities):
		return wire.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", mcp.MetaKeyClientCapabilities)
	case version == wire.Modern:
		r.modern, r.clientInfo = true, declared
	case version != "" && !isLegacyVersion(version):
		return &wire.Error{
			Code: mcp.CodeUnsupportedProtocolVersion, Message: fmt.Sprintf("protocol version %.40q is not supported", version),
			Data: tool.JSON(mcp.UnsupportedProtocolVersionData{Supported: mcp.SupportedProtocolVersions(), Requested: version}),
		}
	case r.session == nil || r.session.legacy.Load() == nil:
		return wire.Errorf(jsonrpc.CodeInvalidRequest, "send initialize before %s", r.Method)
	default:
		r.clientInfo = r.session.clientInfo()
	}
	return nil
}

// takesTask reports whether the client takes a task in place of the result. A legacy one that asks for a task takes nothing else.
func (r *request) takesTask() bool {
	switch {
	case r.Method != "tools/call":
		return false
	case r.modern:
		return wire.HasExtension(r.capabilities, wire.ExtensionTasks)
	default:
		return r.revision == wire.Legacy && rawjson.IsObject(r.task)
	}
}
