package server

import (
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// resultOrError turns a call's result into the result or the error of tools/call.
func resultOrError(result *tool.Result) ([]byte, error) {
	switch {
	case result.ProtocolError != nil:
		return nil, wire.RawError(result.ProtocolError)
	case result.UnknownTool:
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "%s", result.String())
	default:
		return EncodeResult(result), nil
	}
}

// EncodeResult returns a result as MCP has it. An upstream's stays as it came, but for blocks added after its own.
func EncodeResult(result *tool.Result) []byte {
	if result.Raw != nil && len(result.Content) == 0 {
		return result.Raw
	}
	var content []json.RawMessage
	for block := range rawjson.Elements(rawjson.Get(result.Raw, "content")) {
		content = append(content, block)
	}
	encoded := rawjson.Set(result.Raw, "content", rawjson.Array(result.ContentJSON(content)))
	if result.Refused {
		encoded = rawjson.Set(encoded, "_meta", rawjson.Object{}.Add(tool.RefusedKey, []byte("true")).Bytes())
	}
	if result.IsError {
		return rawjson.Set(encoded, "isError", []byte("true"))
	}
	return encoded
}

// toModernResult adds what every result of the modern protocol has.
func (s *Server) toModernResult(method string, result []byte) []byte {
	const additions = 192
	out := make(rawjson.Object, 0, len(result)+additions)
	var meta, resultType, ttl []byte
	for key, value := range rawjson.Members(result) {
		switch string(key) {
		case "_meta":
			meta = value
		case "resultType":
			resultType = value
		case "ttlMs":
			ttl = value
		case "cacheScope":
		default:
			out = out.Add(string(key), value)
		}
	}
	isFinal := string(resultType) != `"input_required"`
	isCacheable := method == "resources/read" || strings.HasSuffix(method, "/list")
	if isFinal && isCacheable {
		// What one account is shown depends on their rules, so no shared cache may keep it.
		if ttl == nil {
			ttl = []byte("0")
		}
		out = out.Add("ttlMs", ttl).AddText("cacheScope", "private")
	} else if string(resultType) == `"task"` || method == "tasks/get" {
		out = out.Add("ttlMs", ttl) // here it is the task's
	}
	if resultType == nil {
		resultType = []byte(`"complete"`)
	}
	return out.Add("resultType", resultType).Add("_meta", rawjson.Set(meta, mcp.MetaKeyServerInfo, s.identity)).Bytes()
}
