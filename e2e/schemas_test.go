//go:build linux

package e2e

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolgate/toolgate/internal/testenv"
)

// protocolSchema is the published schema of one revision.
type protocolSchema struct {
	definitions map[string]*jsonschema.Schema
	resolved    map[string]*jsonschema.Resolved
}

// publishedSchemas returns them by revision.
func publishedSchemas(t *testing.T) map[string]*protocolSchema {
	bundle := testenv.Need(t, "conformance", "node")
	printed, err := exec.Command("node", "testdata/schemas.cjs", bundle).Output()
	var revisions map[string]map[string]*jsonschema.Schema
	if err == nil {
		err = json.Unmarshal(printed, &revisions)
	}
	if err != nil || revisions[legacy] == nil || revisions[modern] == nil {
		t.Fatalf("the schemas were not found in %s: %v", bundle, err)
	}
	schemas := map[string]*protocolSchema{}
	for revision, definitions := range revisions {
		schemas[revision] = &protocolSchema{definitions: definitions, resolved: map[string]*jsonschema.Resolved{}}
	}
	return schemas
}

// check says how a value differs from a definition.
func (s *protocolSchema) check(name string, data []byte) (err error) {
	if s.resolved[name] == nil {
		s.resolved[name], err = (&jsonschema.Schema{Ref: "#/$defs/" + name, Defs: s.definitions}).CloneSchemas().Resolve(nil)
		if err != nil {
			return err
		}
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return s.resolved[name].Validate(value)
}

// generator makes random values from a schema.
type generator struct {
	*rand.Rand
	schema *protocolSchema
	// faults is the chance that a part is left out, or is any JSON at all.
	faults float64
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) anyValue() any {
	return pick[any](g, nil, true, false, 7, -1, 2.5, "word", []any{}, []any{1, "two"}, object{}, object{"type": "array"}, object{"type": "new", "x": true})
}

func (g generator) named(name string) any { return g.value(g.schema.definitions[name]) }

func (g generator) value(s *jsonschema.Schema) any {
	switch {
	case s.Ref != "":
		return g.named(path.Base(s.Ref))
	case g.Float64() < g.faults:
		return g.anyValue()
	case s.Const != nil:
		return *s.Const
	case s.Enum != nil:
		return pick(g, s.Enum...)
	case s.AnyOf != nil:
		return g.value(pick(g, s.AnyOf...))
	}
	kind := s.Type
	if s.Types != nil {
		kind = pick(g, s.Types...)
	}
	switch kind {
	case "object":
		return g.object(s)
	case "array":
		list := []any{}
		for range g.IntN(4) {
			list = append(list, g.value(s.Items))
		}
		return list
	case "string":
		return pick(g, "memo://a", "b\n\"é", "c", "d", "e")
	case "integer":
		return g.IntN(100)
	case "number":
		return g.Float64()
	case "boolean":
		return g.IntN(2) == 0
	default:
		return g.anyValue()
	}
}

func (g generator) object(s *jsonschema.Schema) object {
	made := object{}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		isWanted := slices.Contains(s.Required, key) || g.IntN(2) == 0
		switch {
		case !isWanted || g.Float64() < g.faults:
		case key == "metadata":
			made[key] = object{"k": 1} // the published JSONObject has no null or fraction, which its source allows
		default:
			made[key] = g.value(s.Properties[key])
		}
	}
	if s.AdditionalProperties != nil && g.IntN(4) > 0 {
		made["more"] = g.value(s.AdditionalProperties)
	}
	// The modern schema leaves open what a tool's schemas hold, and the legacy one does not.
	if _, isSchema := s.Properties["$schema"]; isSchema && s.Properties["properties"] == nil {
		made["properties"] = object{"p": pick[any](g, true, false, object{})}
		if s.Properties["type"] == nil {
			made["type"] = pick[any](g, "object", "array", "string", []string{"object", "null"})
		}
	}
	return made
}
