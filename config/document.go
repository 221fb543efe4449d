package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// document is a parsed source.
type document struct {
	name  string
	tree  tree
	lines outline
}

func parse(name string, text []byte) (*document, error) {
	doc := &document{name: name, tree: tree{}}
	if len(bytes.TrimSpace(text)) == 0 {
		return doc, nil
	}
	var err error
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		err = doc.parseYAML(text)
	default:
		err = doc.parseJSON(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return doc, nil
}

func (d *document) parseYAML(text []byte) error {
	var root yaml.Node
	var parsed tree
	err := yaml.Unmarshal(text, &root)
	if err == nil {
		err = root.Decode(&parsed)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if parsed == nil {
		return nil
	}
	d.lines.addYAML(&root)
	// Through JSON, so that both formats yield the same types.
	data, err := json.Marshal(parsed)
	if err != nil {
		return fmt.Errorf("every key must be a string: %w", err)
	}
	return decodeTree(data, &d.tree)
}

func (d *document) parseJSON(text []byte) error {
	if onlyComments(text) {
		return decodeTree([]byte("{}"), &d.tree)
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxContainers {
		return fmt.Errorf("more than %d lists and objects", maxContainers)
	}
	value, err := parseHuJSON(text)
	if err != nil {
		return err
	}
	d.lines.addJSON(value, &lineCounter{text: text})
	value.Standardize()
	return decodeTree(value.Pack(), &d.tree)
}

// parseHuJSON refuses a repeated key, since dropping one of the two could drop a deny.
func parseHuJSON(text []byte) (hujson.Value, error) {
	depth, _ := scanJSON(text)
	if depth > maxContainers {
		return hujson.Value{}, fmt.Errorf("more than %d lists and objects, one inside another", maxContainers)
	}
	// The copy protects text from Standardize; the newline ends a last comment.
	value, err := hujson.Parse(append(bytes.Clone(text), '\n'))
	if err != nil {
		return value, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if _, ok := value.Value.(*hujson.Object); !ok {
		return value, errors.New("line 1: the file must hold one JSON object")
	}
	for nested := range value.All() {
		object, ok := nested.Value.(*hujson.Object)
		if !ok {
			continue
		}
		seen := make(map[string]bool, len(object.Members))
		for _, member := range object.Members {
			name := member.Name.Value.(hujson.Literal).String()
			if seen[name] {
				lines := lineCounter{text: text}
				return value, fmt.Errorf("line %d: %q appears twice; merge the two", lines.at(member.Name.StartOffset), name)
			}
			seen[name] = true
		}
	}
	return value, nil
}

// maxContainers bounds the lists and objects in a settings file.
const maxContainers = 20_000

// scanJSON returns how deep a text's lists and objects go, which hujson does not limit,
// and whether it has nothing but space and closed comments.
func scanJSON(text []byte) (deepest int, blank bool) {
	depth, blank := 0, true
	for len(text) > 0 {
		if comment, ok := bytes.CutPrefix(text, []byte("//")); ok {
			comment, text, _ = bytes.Cut(comment, []byte("\n"))
			// In a file whose lines end in CR alone, what looks like one comment may hold the rules too.
			mayHideText := bytes.ContainsRune(bytes.TrimSpace(comment), '\r')
			blank = blank && !mayHideText
			continue
		}
		if comment, ok := bytes.CutPrefix(text, []byte("/*")); ok {
			var closed bool
			_, text, closed = bytes.Cut(comment, []byte("*/"))
			blank = blank && closed
			continue
		}
		end := 0
		switch text[0] {
		case '"':
			end = closingQuote(text)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		deepest = max(deepest, depth)
		isSpace := strings.IndexByte(" \t\r\n", text[0]) >= 0
		blank = blank && isSpace
		text = text[min(end+1, len(text)):]
	}
	return deepest, blank
}

// closingQuote returns where the string at the start of text ends.
func closingQuote(text []byte) int {
	end := 1
	for end < len(text) && text[end] != '"' {
		if text[end] == '\\' {
			end++
		}
		end++
	}
	return end
}

// onlyComments is true of a file in which everything has been commented out.
func onlyComments(text []byte) bool {
	_, blank := scanJSON(text)
	return blank
}

func decodeTree(data []byte, into *tree) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// at names the place of a key, for the start of a message.
func (d *document) at(path ...string) string {
	if line := d.lines.find(path...); line > 0 {
		return fmt.Sprintf("%s: line %d", d.name, line)
	}
	return d.name
}
