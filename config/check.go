package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// checker compares a document with a struct type. It removes every key that the
// type lacks: encoding/json ignores letter case, and would otherwise let
// "Sandbox" past the checks made on "sandbox".
type checker struct {
	doc *document
	// shared is set for a file that other programs read too, where an unknown key is usually theirs.
	shared  bool
	unknown []unknownKey
}

func (c *checker) check(path []string, value any, t reflect.Type) error {
	if value == nil || t == reflect.TypeFor[json.RawMessage]() {
		return nil
	}
	if t == reflect.TypeFor[Rule]() {
		t = reflect.TypeFor[string]()
	}
	var ok bool
	var want string
	switch t.Kind() {
	case reflect.Pointer:
		return c.check(path, value, t.Elem())
	case reflect.Struct, reflect.Map:
		if object, ok := value.(tree); ok {
			return c.checkObject(path, object, t)
		}
		want = "an object"
	case reflect.Slice:
		if list, ok := value.([]any); ok {
			return c.checkList(path, list, t.Elem())
		}
		want = "a list"
	case reflect.String:
		_, ok = value.(string)
		want = "a string"
	case reflect.Bool:
		_, ok = value.(bool)
		want = "true or false"
	case reflect.Float64:
		number, isNumber := value.(json.Number)
		ok = isNumber && !strings.HasPrefix(string(number), "-")
		want = "a number, not below 0"
	default:
		number, _ := value.(json.Number)
		whole, err := number.Int64()
		ok = err == nil && whole >= 0
		want = "a whole number, not below 0"
	}
	if !ok {
		return fmt.Errorf("%s: %s must be %s", c.doc.at(path...), strings.Join(path, "."), want)
	}
	return nil
}

func (c *checker) checkList(path []string, list []any, element reflect.Type) error {
	for _, item := range list {
		if item == nil {
			return fmt.Errorf("%s: %s has an empty entry", c.doc.at(path...), strings.Join(path, "."))
		}
		if err := c.check(path, item, element); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkObject(path []string, object tree, t reflect.Type) error {
	var fields map[string]reflect.Type
	if t.Kind() == reflect.Struct {
		fields = fieldTypes(t)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		at := append(slices.Clip(path), key)
		field := fields[key]
		if t.Kind() == reflect.Map {
			field = t.Elem()
		}
		if field == nil {
			c.unknown = append(c.unknown, unknownKey{doc: c.doc, shared: c.shared, path: at, value: object[key], siblings: fields})
		}
		if field == nil || object[key] == nil {
			delete(object, key)
			continue
		}
		if t == reflect.TypeFor[map[string]string]() {
			object[key] = scalarText(object[key])
		}
		if number, ok := object[key].(json.Number); ok && field.Kind() == reflect.Int {
			// A program that has only floats writes 3 as 3.0.
			object[key] = json.Number(strings.TrimSuffix(string(number), ".0"))
		}
		if err := c.check(at, object[key], field); err != nil {
			return err
		}
	}
	return nil
}

// scalarText lets "PORT": 3000 stand for "PORT": "3000".
func scalarText(value any) any {
	switch value.(type) {
	case json.Number, bool:
		return fmt.Sprint(value)
	}
	return value
}

// fieldTypes maps a struct's JSON keys to their types.
func fieldTypes(t reflect.Type) map[string]reflect.Type {
	fields := make(map[string]reflect.Type, t.NumField())
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}
