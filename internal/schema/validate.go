package schema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
)

// maxExactInteger is the largest integer that every JSON implementation holds exactly.
const maxExactInteger = 1<<53 - 1

// Validate checks well-formed JSON against the schema. Unknown fields are
// refused, and names are case-sensitive. A null optional field counts as absent,
// since some models send every field.
func (s *Schema) Validate(value json.RawMessage) error {
	return s.validate("", value)
}

func (s *Schema) validate(path string, value json.RawMessage) error {
	label := cmp.Or(path, "the input")
	got := jsonType(value)
	fitsType := got == s.Type || got == "integer" && s.Type == "number"
	if !fitsType {
		return fmt.Errorf("%s must be of type %s, not %s", label, s.Type, got)
	}
	switch s.Type {
	case "object":
		return s.validateObject(path, value)
	case "array":
		return s.validateArray(label, value)
	case "integer":
		number, _ := strconv.ParseFloat(string(value), 64)
		if math.Abs(number) > maxExactInteger {
			return fmt.Errorf("%s is out of range", label)
		}
		return checkBounds(label, int64(number), s.Minimum, s.Maximum)
	case "string":
		var text string
		if s.Enum != nil && (json.Unmarshal(value, &text) != nil || !slices.Contains(s.Enum, text)) {
			return fmt.Errorf("%s must be one of %s", label, strings.Join(s.Enum, ", "))
		}
	}
	return nil
}

func (s *Schema) validateObject(path string, value json.RawMessage) error {
	if s.Properties == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	if _, err := json.Parse(value, &fields, json.DontCopyRawMessage); err != nil {
		return fmt.Errorf("the input is not valid JSON: %w", err)
	}
	if path != "" {
		path += "."
	}
	names := make([]string, len(s.Properties))
	for i, property := range s.Properties {
		names[i] = property.Name
	}
	for name := range fields {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown parameter %.80q; the parameters are: %s", path+name, cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	for _, property := range s.Properties {
		field := fields[property.Name]
		if jsonType(field) != "null" {
			if err := property.validate(path+property.Name, field); err != nil {
				return err
			}
		} else if slices.Contains(s.Required, property.Name) {
			return fmt.Errorf("%s is required", path+property.Name)
		}
	}
	return nil
}

func (s *Schema) validateArray(path string, value json.RawMessage) error {
	var items []json.RawMessage
	if _, err := json.Parse(value, &items, json.DontCopyRawMessage); err != nil {
		return fmt.Errorf("%s is not valid JSON: %w", path, err)
	}
	for i, item := range items {
		if err := s.Items.validate(path+"["+strconv.Itoa(i)+"]", item); err != nil {
			return err
		}
	}
	return checkBounds("the length of "+path, int64(len(items)), s.MinItems, s.MaxItems)
}

func checkBounds(label string, value int64, least, most *int64) error {
	switch {
	case least != nil && value < *least:
		return fmt.Errorf("%s must be at least %d", label, *least)
	case most != nil && value > *most:
		return fmt.Errorf("%s must be at most %d", label, *most)
	}
	return nil
}

func jsonType(value json.RawMessage) string {
	if len(value) == 0 {
		return "null"
	}
	switch value[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	// To JSON Schema 10.0 is an integer, and some clients write every number so.
	if number, _ := strconv.ParseFloat(string(value), 64); number != math.Trunc(number) {
		return "number"
	}
	return "integer"
}
