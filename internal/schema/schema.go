// Package schema derives a JSON Schema from a Go struct, and validates input against it.
package schema

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
)

// Schema is the flat, fully typed part of JSON Schema that every client accepts.
type Schema struct {
	Type, Description  string
	Enum, Required     []string
	Minimum, Maximum   *int64
	MinItems, MaxItems *int64
	Items              *Schema
	// Properties are an object's fields in the order declared. Nil means any fields.
	Properties []Property
}

// Property is a named field of an object.
type Property struct {
	Name string
	*Schema
}

// MarshalJSON implements [json.Marshaler].
func (s *Schema) MarshalJSON() ([]byte, error) { return s.AppendJSON(nil), nil }

// AppendJSON writes by hand, to keep the properties in order and reflection out of start-up.
func (s *Schema) AppendJSON(out []byte) []byte {
	out = appendText(append(out, `{"type":`...), s.Type)
	if s.Description != "" {
		out = appendText(append(out, `,"description":`...), s.Description)
	}
	out = appendList(out, `,"enum":`, s.Enum)
	out = appendBound(out, `,"minimum":`, s.Minimum)
	out = appendBound(out, `,"maximum":`, s.Maximum)
	out = appendBound(out, `,"minItems":`, s.MinItems)
	out = appendBound(out, `,"maxItems":`, s.MaxItems)
	if s.Items != nil {
		out = s.Items.AppendJSON(append(out, `,"items":`...))
	}
	if s.Properties != nil {
		out = append(out, `,"properties":{`...)
		for i, property := range s.Properties {
			if i > 0 {
				out = append(out, ',')
			}
			out = property.AppendJSON(append(appendText(out, property.Name), ':'))
		}
		out = append(out, '}')
	}
	return append(appendList(out, `,"required":`, s.Required), '}')
}

func appendText(out []byte, text string) []byte { return json.AppendEscape(out, text, 0) }

func appendBound(out []byte, key string, bound *int64) []byte {
	if bound == nil {
		return out
	}
	return strconv.AppendInt(append(out, key...), *bound, 10)
}

func appendList(out []byte, key string, texts []string) []byte {
	if len(texts) == 0 {
		return out
	}
	out = append(out, key...)
	out = append(out, '[')
	for i, text := range texts {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendText(out, text)
	}
	return append(out, ']')
}

// Of describes a Go type. A struct field is required unless its json tag
// has omitempty. Further tags: desc, enum (comma-separated), and min and max,
// which bound a number or the length of a list. A map or json.RawMessage is
// an object with any fields.
func Of(t reflect.Type) *Schema {
	if t == reflect.TypeFor[json.RawMessage]() {
		return &Schema{Type: "object"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return Of(t.Elem())
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &Schema{Type: "integer"}
	case reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: Of(t.Elem())}
	case reflect.Map:
		return &Schema{Type: "object"}
	case reflect.Struct:
		return structSchema(t)
	default:
		panic(fmt.Sprintf("schema.Of: %v has no JSON type", t))
	}
}

func structSchema(t reflect.Type) *Schema {
	object := &Schema{Type: "object", Properties: []Property{}}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		schema := Of(field.Type)
		schema.Description = field.Tag.Get("desc")
		if enum := field.Tag.Get("enum"); enum != "" {
			schema.Enum = strings.Split(enum, ",")
		}
		if schema.Type == "array" {
			schema.MinItems, schema.MaxItems = bound(field, "min"), bound(field, "max")
		} else {
			schema.Minimum, schema.Maximum = bound(field, "min"), bound(field, "max")
		}
		object.Properties = append(object.Properties, Property{name, schema})
		if options != "omitempty" {
			object.Required = append(object.Required, name)
		}
	}
	return object
}

func bound(field reflect.StructField, tag string) *int64 {
	value, err := strconv.ParseInt(field.Tag.Get(tag), 10, 64)
	if err != nil {
		return nil
	}
	return &value
}
