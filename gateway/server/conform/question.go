package conform

import (
	"crypto/rand"
	"maps"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// requests has the shape of the params of each request that a server can make of a client.
var requests = map[string]shape{
	"roots/list":             object(nil, fields{"_meta": requestMeta}),
	"elicitation/create":     either(since(wire.Legacy, urlElicitation), formElicitation),
	"sampling/createMessage": sampling,
}

// requestMeta has no progress token, since a client's progress is not relayed.
var requestMeta = object(nil, fields{"progressToken": never, wire.MetaRelatedTask: never})

var urlParams = object(
	fields{"mode": oneOf("url"), "message": text, "url": text},
	fields{"_meta": requestMeta, "elicitationId": text, "task": never},
)

// urlElicitation adds the id that the legacy protocol requires and the modern one has dropped.
func urlElicitation(value []byte, revision string) []byte {
	params := urlParams(value, revision)
	if params != nil && revision < wire.Modern && rawjson.Get(params, "elicitationId") == nil {
		return rawjson.Set(params, "elicitationId", rawjson.String(rand.Text()))
	}
	return params
}

var formParams = object(
	fields{"message": text, "requestedSchema": formSchema},
	fields{"_meta": requestMeta, "mode": oneOf("form"), "task": never},
)

// formElicitation takes a message with no form as a plain confirmation.
func formElicitation(value []byte, revision string) []byte {
	if !rawjson.IsObject(value) || rawjson.Text(value, "mode") == "url" {
		return nil
	}
	if rawjson.Get(value, "requestedSchema") == nil {
		value = rawjson.Set(value, "requestedSchema", []byte("{}"))
	}
	return formParams(value, revision)
}

var form = object(fields{"type": oneOf("object"), "properties": mapOf(formField)}, fields{"$schema": text, "required": listOf(text)})

// formSchema leaves out the fields that a client cannot show, unless one of those is required.
func formSchema(schema []byte, revision string) []byte {
	if !rawjson.IsObject(schema) {
		return nil
	}
	for _, missing := range [][2]string{{"type", `"object"`}, {"properties", "{}"}} {
		if rawjson.Get(schema, missing[0]) == nil {
			schema = rawjson.Set(schema, missing[0], []byte(missing[1]))
		}
	}
	mended := form(schema, revision)
	for name := range rawjson.Elements(rawjson.Get(mended, "required")) {
		wasField := rawjson.Get(schema, "properties", rawjson.Text(name)) != nil
		if wasField && rawjson.Get(mended, "properties", rawjson.Text(name)) == nil {
			return nil
		}
	}
	return mended
}

var (
	numberField = field(fields{"type": oneOf("number", "integer")}, fields{"default": number, "minimum": number, "maximum": number})
	choices     = either(
		object(fields{"type": oneOf("string"), "enum": wholeListOf(text)}, nil),
		object(fields{"anyOf": wholeListOf(object(fields{"const": text, "title": text}, nil))}, nil),
	)
	formField = byType(fields{
		"number":  numberField,
		"integer": numberField,
		"boolean": field(fields{"type": oneOf("boolean")}, fields{"default": boolean}),
		"string": field(
			fields{"type": oneOf("string")},
			fields{"default": text, "format": oneOf("date", "date-time", "email", "uri"), "minLength": integer, "maxLength": integer},
		),
		"array": since(wire.Legacy, field(
			fields{"type": oneOf("array"), "items": choices},
			fields{"default": listOf(text), "minItems": integer, "maxItems": integer},
		)),
	})
)

func field(required, optional fields) shape {
	all := fields{"title": text, "description": text}
	maps.Copy(all, optional)
	return object(required, all)
}

var (
	samplingBlock = either(byType(fields{
		"text":     textBlock,
		"image":    imageBlock,
		"audio":    audioBlock,
		"tool_use": since(wire.Legacy, object(fields{"type": oneOf("tool_use"), "id": text, "name": text, "input": anyObject}, fields{"_meta": anyObject})),
		"tool_result": since(wire.Legacy, object(
			fields{"type": oneOf("tool_result"), "toolUseId": text, "content": listOf(block)},
			fields{"_meta": anyObject, "isError": boolean, "structuredContent": structuredContent},
		)),
	}), asText)
	samplingMessage = object(fields{"role": role, "content": either(since(wire.Legacy, listOf(samplingBlock)), samplingBlock)}, fields{"_meta": anyObject})

	sampling = object(fields{"maxTokens": integer, "messages": wholeListOf(samplingMessage)}, fields{
		"_meta": requestMeta, "task": never, "systemPrompt": text, "temperature": number, "stopSequences": listOf(text), "metadata": anyObject,
		"includeContext": oneOf("none", "thisServer", "allServers"),
		"tools":          listOf(toolDefinition),
		"toolChoice":     object(nil, fields{"mode": oneOf("auto", "none", "required")}),
		"modelPreferences": object(nil, fields{
			"hints": listOf(object(nil, fields{"name": text})), "costPriority": fraction, "speedPriority": fraction, "intelligencePriority": fraction,
		}),
	})
)
