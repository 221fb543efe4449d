package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

const schemaFile = "../docs/settings.schema.json"

var updateSchema = flag.Bool("update", false, "rewrite "+schemaFile)

// comments holds the doc comment of each type and field, as Type or Type.Field.
type comments map[string]string

func readComments(t *testing.T) comments {
	found := comments{}
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, _ := node.(*ast.TypeSpec)
			if spec == nil {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						found[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return found
}

// describe allows unknown keys everywhere, as loading does: Claude Code's settings have many.
func (c comments) describe(value reflect.Value) *jsonschema.Schema {
	t := value.Type()
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
		return &jsonschema.Schema{}
	case t == reflect.TypeFor[map[string]string]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}}
	case t == reflect.TypeFor[Rule](), t.Kind() == reflect.String:
		return &jsonschema.Schema{Type: "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return c.describe(reflect.Zero(t.Elem()))
	case reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: c.describe(reflect.Zero(t.Elem()))}
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: c.describe(reflect.Zero(t.Elem()))}
	case reflect.Struct:
		return c.describeFields(value)
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Float64:
		return &jsonschema.Schema{Type: "number", Minimum: new(0.0)}
	default:
		return &jsonschema.Schema{Type: "integer", Minimum: new(0.0)}
	}
}

func (c comments) describeFields(defaults reflect.Value) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for field, value := range defaults.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name := defaults.Type().Name() + "." + field.Name
		filledByLoading := slices.Contains([]string{"HookGroup.Source", "HookGroup.Shared", "HookGroup.Managed", "HookGroup.Plugin"}, name)
		if key == "" || key == "-" || filledByLoading {
			continue
		}
		property := c.describe(value)
		if !strings.Contains(c[name], "once loaded") {
			property.Description = strings.Replace(c[name], field.Name, key, 1)
		}
		if !value.IsZero() && value.Kind() != reflect.Struct {
			property.Default, _ = json.Marshal(value.Interface())
		}
		for _, choice := range map[string][]string{
			"Permissions.DefaultMode": append(Modes(), "manual"), "ToolSearch.Mode": {"auto", "always", "never"}, "Notifications.Format": {"text", "slack"},
		}[name] {
			property.Enum = append(property.Enum, choice)
		}
		schema.Properties[key] = property
	}
	return schema
}

func TestSchemaIsCurrent(t *testing.T) {
	schema := readComments(t).describe(reflect.ValueOf(Defaults()))
	schema.Schema, schema.Title = "http://json-schema.org/draft-07/schema#", "toolgate settings"
	want, err := json.MarshalIndent(schema, "", "  ")
	want = append(want, '\n')
	if err == nil && *updateSchema {
		err = os.WriteFile(schemaFile, want, 0o644)
	}
	if got, _ := os.ReadFile(schemaFile); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is out of date; run go test ./config -run Schema -update (%v)", schemaFile, err)
	}

	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		`{"permissions": {"deny": ["Read(./.env)"]}, "env": {"PORT": 3000}, "statusLine": {}}`: true,
		`{"permissions": {"deny": "Bash"}}`:                                                    false,
		`{"permissions": {"defaultMode": "yolo"}}`:                                             false,
	} {
		var settings tree
		if err := json.Unmarshal([]byte(text), &settings); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(settings); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}
