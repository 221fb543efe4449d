package upstream

import (
	"bytes"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// meta is the _meta of a request: the client's own keys, and the protocol's as this connection needs them. It is nil if empty.
func (c *conn) meta(client tool.Client, id []byte, traceparent string) []byte {
	meta := make(rawjson.Object, 0, 256)
	if traceparent != "" {
		meta = meta.AddText("traceparent", traceparent)
	}
	capabilities := []byte("{}")
	if client != nil {
		meta = addClientMeta(meta, client, id, traceparent != "")
	}
	if client != nil && c.modern {
		capabilities = withoutTasks(client.Capabilities())
		if level := client.LogLevel(); level != "" {
			meta = meta.AddText(mcp.MetaKeyLogLevel, level)
		}
	}
	if c.modern {
		meta = c.modernMeta(meta, capabilities)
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
		case mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientInfo, mcp.MetaKeyClientCapabilities, mcp.MetaKeyLogLevel:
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

// withoutTasks drops the tasks extension, whose requests toolgate does not route.
func withoutTasks(capabilities []byte) []byte {
	if !rawjson.IsObject(capabilities) {
		return []byte("{}")
	}
	if !bytes.Contains(capabilities, []byte("tasks")) {
		return capabilities
	}
	kept := rawjson.Object{}.AddAll(capabilities, "tasks", "extensions")
	return kept.Add("extensions", rawjson.Set(rawjson.Get(capabilities, "extensions"), "io.modelcontextprotocol/tasks", nil)).Bytes()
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
