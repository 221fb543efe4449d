package tool

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Schema is the flat, fully typed part of JSON Schema that every client accepts.
type Schema struct {
	Type        string     `json:"type"`
	Description string     `json:"description,omitempty"`
	Enum        []string   `json:"enum,omitempty"`
	Minimum     *int64     `json:"minimum,omitempty"`
	Maximum     *int64     `json:"maximum,omitempty"`
	MinItems    *int64     `json:"minItems,omitempty"`
	MaxItems    *int64     `json:"maxItems,omitempty"`
	Items       *Schema    `json:"items,omitempty"`
	Properties  Properties `json:"properties,omitzero"`
	Required    []string   `json:"required,omitempty"`
}

// Properties are an object's fields in the order declared. Nil means any fields.
type Properties []Property

// Property is a named field of an object.
type Property struct {
	Name string
	*Schema
}

// MarshalJSON writes the properties as an object, in order.
func (p Properties) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, property := range p {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(strconv.AppendQuote(out, property.Name), ':')
		out = append(out, JSON(property.Schema)...)
	}
	return append(out, '}'), nil
}

// SchemaOf describes a Go type. A struct field is required unless its json tag
// has omitempty. Further tags: desc, enum (comma-separated), and min and max,
// which bound a number or the length of a list. A map or json.RawMessage is
// an object with any fields.
func SchemaOf(t reflect.Type) *Schema {
	if t == reflect.TypeFor[json.RawMessage]() {
		return &Schema{Type: "object"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return SchemaOf(t.Elem())
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &Schema{Type: "integer"}
	case reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: SchemaOf(t.Elem())}
	case reflect.Map:
		return &Schema{Type: "object"}
	case reflect.Struct:
		return structSchema(t)
	default:
		panic(fmt.Sprintf("tool.SchemaOf: %v has no JSON type", t))
	}
}

func structSchema(t reflect.Type) *Schema {
	object := &Schema{Type: "object", Properties: Properties{}}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		schema := SchemaOf(field.Type)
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
