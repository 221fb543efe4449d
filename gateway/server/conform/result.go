package conform

import (
	"bytes"
	"maps"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// results has the shape of each method's result. The server adds what describes its own hop, such as resultType.
var results = map[string]shape{
	"tools/call": toolResult,
	"tools/list": result(fields{"tools": listOf(toolDefinition)}, nil),
	"prompts/get": result(
		fields{"messages": listOf(object(fields{"role": either(role, always(`"user"`)), "content": block}, nil))},
		fields{"description": text},
	),
	"prompts/list":             result(fields{"prompts": listOf(promptDefinition)}, nil),
	"resources/read":           result(fields{"contents": wholeListOf(resourceContents)}, nil),
	"resources/list":           result(fields{"resources": listOf(object(fields{"uri": text, "name": text}, resourceFields))}, nil),
	"resources/templates/list": result(fields{"resourceTemplates": listOf(object(fields{"uriTemplate": text, "name": text}, resourceFields))}, nil),
	"completion/complete":      result(fields{"completion": object(fields{"values": completions}, fields{"hasMore": boolean, "total": integer})}, nil),
}

func result(required, optional fields) shape {
	all := fields{"_meta": anyObject, "resultType": never, "ttlMs": count}
	maps.Copy(all, optional)
	return object(required, all)
}

var callResult = result(
	fields{"content": either(listOf(block), asOneBlock)},
	fields{"isError": boolean, "structuredContent": structuredContent},
)

// toolResult mends any result, since the tool has run by now.
func toolResult(value []byte, revision string) []byte {
	if isOneText(value) {
		return value
	}
	if mended := callResult(value, revision); mended != nil {
		return mended
	}
	return callResult(rawjson.Set(value, "content", []byte("[]")), revision)
}

// isOneText recognises the commonest result in one pass over its text.
func isOneText(value []byte) bool {
	rest, found := bytes.CutPrefix(value, []byte(`{"content":[{"type":"text","text":`))
	return found && rawjson.IsString(rest) && string(rest[rawjson.StringLength(rest):]) == "}]}"
}

func asOneBlock(value []byte, revision string) []byte {
	if string(value) == "null" {
		return []byte("[]")
	}
	return rawjson.Array([][]byte{block(value, revision)})
}

// completions keeps to the protocol's limit on their number.
func completions(list []byte, _ string) []byte {
	const most = 100
	var values [][]byte
	for value := range rawjson.Elements(list) {
		if rawjson.IsString(value) && len(values) < most {
			values = append(values, value)
		}
	}
	return rawjson.Array(values)
}

var promptDefinition = object(fields{"name": text}, fields{
	"_meta": anyObject, "description": text, "icons": icons, "title": text,
	"arguments": listOf(object(fields{"name": text}, fields{"description": text, "required": boolean, "title": text})),
})

var toolDefinition = object(fields{"name": text, "inputSchema": objectSchema}, fields{
	"_meta": anyObject, "description": text, "icons": icons, "title": text, "outputSchema": outputSchema,
	"annotations": object(nil, fields{"title": text, "readOnlyHint": boolean, "destructiveHint": boolean, "idempotentHint": boolean, "openWorldHint": boolean}),
	// A client need not take a task where the server requires one, since toolgate can wait for it.
	"execution": object(nil, fields{"taskSupport": either(oneOf("forbidden", "optional"), requiredAsOptional)}),
})

func requiredAsOptional(value []byte, _ string) []byte {
	if rawjson.Text(value) != "required" {
		return nil
	}
	return []byte(`"optional"`)
}

var (
	anySchema          = object(nil, fields{"$schema": text})
	modernObjectSchema = object(fields{"type": oneOf("object")}, fields{"$schema": text})
	legacyObjectSchema = object(fields{"type": oneOf("object")}, fields{"$schema": text, "properties": mapOf(subschema), "required": listOf(text)})
	objectSchema       = either(since(wire.Modern, modernObjectSchema), legacyObjectSchema)
	outputSchema       = either(since(wire.Modern, anySchema), legacyObjectSchema, schemaUnderResult)
)

// subschema spells the schemas true and false as objects.
func subschema(value []byte, _ string) []byte {
	switch {
	case rawjson.IsObject(value):
		return value
	case string(value) == "false":
		return []byte(`{"not":{}}`)
	default:
		return []byte("{}")
	}
}

// schemaUnderResult describes what underResult makes. A schema is left out if that would not hold for
// all its values, as objects and null are not wrapped, or if its references would lead elsewhere.
func schemaUnderResult(schema []byte, _ string) []byte {
	switch rawjson.Text(schema, "type") {
	case "array", "string", "number", "integer", "boolean":
	default:
		return nil
	}
	for _, keyword := range []string{`"$ref"`, `"$dynamicRef"`, `"$recursiveRef"`} {
		if bytes.Contains(schema, []byte(keyword)) {
			return nil
		}
	}
	var wrapper rawjson.Object
	if dialect := rawjson.Text(schema, "$schema"); dialect != "" {
		wrapper = wrapper.AddText("$schema", dialect)
	}
	properties := rawjson.Object{}.Add("result", rawjson.Set(schema, "$schema", nil)).Bytes()
	return wrapper.AddText("type", "object").Add("properties", properties).Add("required", []byte(`["result"]`)).Bytes()
}
