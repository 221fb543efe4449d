package upstream

import (
	"bytes"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// meta is the _meta of a request: the client's own keys, and the protocol's as this connection needs them. It is nil if empty.
func (c *conn) meta(r *request, id []byte, traceparent string) []byte {
	meta := make(rawjson.Object, 0, 256)
	if traceparent != "" {
		meta = meta.AddText("traceparent", traceparent)
	}
	if r.client != nil {
		meta = addClientMeta(meta, r.client, id, traceparent != "")
	}
	if r.client != nil && c.modern {
		if level := r.client.LogLevel(); level != "" {
			meta = meta.AddText(mcp.MetaKeyLogLevel, level)
		}
	}
	if c.modern {
		meta = c.modernMeta(meta, r.capabilities())
	}
	if len(meta) == 0 {
		return nil
	}
	return meta.Bytes()
}

// addClientMeta copies a client's _meta, less the keys that describe its own connection. The request's id becomes the progress token.
func addClientMeta(meta rawjson.Object, client tool.Client, id []byte, hasTraceparent bool) rawjson.Object {
	for key, value := range rawjson.Members(rawjson.Get(client.Params(), "_meta")) {
		switch string(key) {
		case "progressToken":
			meta = meta.Add("progressToken", id)
		case "traceparent":
			if !hasTraceparent {
				meta = meta.Add("traceparent", value)
			}
		case mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientInfo, mcp.MetaKeyClientCapabilities, mcp.MetaKeyLogLevel, wire.MetaRelatedTask:
		default:
			meta = meta.Add(string(key), value)
		}
	}
	return meta
}

// modernMeta adds to meta what every modern request must say.
func (c *conn) modernMeta(meta rawjson.Object, capabilities []byte) rawjson.Object {
	return meta.AddText(mcp.MetaKeyProtocolVersion, wire.Modern).
		Add(mcp.MetaKeyClientInfo, c.server.hub.identity).
		Add(mcp.MetaKeyClientCapabilities, capabilities)
}

// capabilities are what a modern server is told of the caller. Whether it takes a task is for toolgate to say, which follows the task.
func (r *request) capabilities() []byte {
	capabilities := []byte("{}")
	switch {
	case r.purpose == "":
		return []byte(clientCapabilities)
	case r.client != nil && rawjson.IsObject(r.client.Capabilities()):
		capabilities = r.client.Capabilities()
	}
	if !r.asTask && !bytes.Contains(capabilities, []byte("tasks")) {
		return capabilities
	}
	var tasks []byte
	if r.asTask {
		tasks = []byte("{}")
	}
	kept := rawjson.Object{}.AddAll(capabilities, "tasks", "extensions")
	return kept.Add("extensions", rawjson.Set(rawjson.Get(capabilities, "extensions"), wire.ExtensionTasks, tasks)).Bytes()
}

// finalResult returns a modern server's result less the members that describe this hop, overwriting result.
// If the result is not final, it returns its resultType instead.
func finalResult(result []byte) (final []byte, resultType string) {
	buffer := wire.Borrow()
	defer buffer.Release()
	out := rawjson.Object(buffer.Bytes)
	for key, value := range rawjson.Members(result) {
		switch string(key) {
		case "resultType":
			if string(value) != `"complete"` && string(value) != "null" {
				return nil, rawjson.Text(value)
			}
		case "cacheScope":
		case "_meta":
			out = out.Add("_meta", without(value, mcp.MetaKeyServerInfo))
		default:
			out = out.Add(string(key), value)
		}
	}
	buffer.Bytes = out.Bytes()
	return append(result[:0], buffer.Bytes...), ""
}

// without returns an object less one member, or nil if that leaves none.
func without(object []byte, key string) []byte {
	if rest := rawjson.Object(nil).AddAll(object, key); rest != nil {
		return rest.Bytes()
	}
	return nil
}
