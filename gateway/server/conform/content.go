package conform

import (
	"fmt"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

var (
	role        = oneOf("user", "assistant")
	annotations = object(nil, fields{"audience": listOf(role), "priority": fraction, "lastModified": text})
	icons       = listOf(object(fields{"src": text}, fields{"mimeType": text, "sizes": listOf(text), "theme": oneOf("dark", "light")}))

	resourceFields   = fields{"_meta": anyObject, "annotations": annotations, "description": text, "icons": icons, "mimeType": text, "size": integer, "title": text}
	resourceContents = either(
		object(fields{"uri": text, "text": text}, fields{"_meta": anyObject, "mimeType": text}),
		object(fields{"uri": text, "blob": text}, fields{"_meta": anyObject, "mimeType": text}),
	)

	blockFields = fields{"_meta": anyObject, "annotations": annotations}
	textBlock   = object(fields{"type": oneOf("text"), "text": text}, blockFields)
	imageBlock  = object(fields{"type": oneOf("image"), "data": text, "mimeType": text}, blockFields)
	audioBlock  = since(withAudio, object(fields{"type": oneOf("audio"), "data": text, "mimeType": text}, blockFields))

	block = either(byType(fields{
		"text":          textBlock,
		"image":         imageBlock,
		"audio":         audioBlock,
		"resource":      object(fields{"type": oneOf("resource"), "resource": resourceContents}, blockFields),
		"resource_link": since(withLinks, object(fields{"type": oneOf("resource_link"), "uri": text, "name": text}, resourceFields)),
	}), asText)

	// structuredContent could only be an object until the modern protocol.
	structuredContent = either(anyObject, since(wire.Modern, anything), underResult)
)

// asText turns a block that the client would reject into its JSON, which a model can still read. Encoded media is of no use as text.
func asText(value []byte, _ string) []byte {
	const longestData = 1024
	shown := string(value)
	if data := rawjson.Get(value, "data"); rawjson.IsString(data) && len(data) > longestData {
		shown = string(rawjson.Set(value, "data", rawjson.String(fmt.Sprintf("[%d bytes that this client cannot take]", len(data)))))
	}
	if rawjson.IsString(value) {
		shown = rawjson.Text(value)
	}
	return rawjson.Object{}.AddText("type", "text").AddText("text", shown).Bytes()
}

// underResult puts a value in an object under the key that the official SDKs use for that.
func underResult(value []byte, _ string) []byte {
	if string(value) == "null" {
		return nil // servers write that for none
	}
	return rawjson.Object{}.Add("result", value).Bytes()
}
