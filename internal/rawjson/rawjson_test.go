package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func decode(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	return value
}

// FuzzAgreesWithTheStandardLibrary holds the scanner to a full decoder, so that what the policy reads is what a server will.
func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{}`, `[]`, `7`, `"`, `{"a"`, ` { "a" : [ 1 , {"b":"}"} ] , "c\"\\" : "\\" , "\u0064":1e400 } `, `{"a":1,"\u0061":2}`,
		`{"s":"\ud83d\ude00 \ud83d"}`, `[[],{},null,true,"x"]`, `{"a":01}`, `{"a":"\x"}`, "{\"a\":\"\t\"}", `{"a":1,}`, `{"é":"<\u2028>"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if Check(data) != nil {
			if json.Valid(data) && len(data) < MaxDepth {
				t.Fatalf("%q is valid", data)
			}
			return
		}
		if !json.Valid(data) {
			t.Fatalf("%q is not valid", data)
		}
		data = bytes.TrimSpace(data)
		want := decode(t, data)
		if _, repeated := Repeated(data); repeated || !utf8.Valid(data) {
			return
		}
		if object, ok := want.(map[string]any); ok {
			for key, value := range object {
				if got := decode(t, Get(data, key)); !reflect.DeepEqual(got, value) {
					t.Fatalf("%q: %q is %v, want %v", data, key, got, value)
				}
				if text, ok := value.(string); ok && Text(data, key) != text {
					t.Fatalf("%q: %q is %q, want %q", data, key, Text(data, key), text)
				}
			}
			object["added"] = "x"
			data = Set(data, "added", String("x"))
			if got := decode(t, data); !reflect.DeepEqual(got, want) {
				t.Fatalf("after Set: %q", data)
			}
		}
		if canonical := Canonical(data); Canonical([]byte(canonical)) != canonical {
			t.Fatalf("%q is not stable as %q", data, canonical)
		}
	})
}

func TestSetKeepsOrderAndBytes(t *testing.T) {
	object := []byte(`{"z":1.0, "name":"a","n":9007199254740993}`)
	for _, c := range []struct {
		key   string
		value []byte
		want  string
	}{
		{"name", String("b"), `{"z":1.0,"name":"b","n":9007199254740993}`},
		{"name", nil, `{"z":1.0,"n":9007199254740993}`},
		{"new", []byte("[]"), `{"z":1.0,"name":"a","n":9007199254740993,"new":[]}`},
	} {
		if got := string(Set(object, c.key, c.value)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat("[", depth) + `"[[["` + strings.Repeat("]", depth))
	}
	if Check(nested(MaxDepth)) != nil || Check(nested(MaxDepth+1)) == nil {
		t.Error("the limit is not MaxDepth")
	}
}
