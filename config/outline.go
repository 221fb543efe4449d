package config

import (
	"bytes"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// outline knows the line of each key in a file. A list's strings count as its keys, and so do the keys of the objects in it.
type outline struct {
	line   int
	inside map[string]*outline
}

// add keeps the line at which a key first appears.
func (o *outline) add(key string, line int) *outline {
	if o.inside == nil {
		o.inside = map[string]*outline{}
	}
	if o.inside[key] == nil {
		o.inside[key] = &outline{line: line}
	}
	return o.inside[key]
}

// find returns the line of as much of the path as there is, or 0.
func (o *outline) find(path ...string) int {
	for _, key := range path {
		if o.inside[key] == nil {
			break
		}
		o = o.inside[key]
	}
	return o.line
}

func (o *outline) addJSON(value hujson.Value, lines *lineCounter) {
	switch inner := value.Value.(type) {
	case *hujson.Object:
		for _, member := range inner.Members {
			key := member.Name.Value.(hujson.Literal).String()
			child := o.add(key, lines.at(member.Name.StartOffset))
			child.addJSON(member.Value, lines)
		}
	case *hujson.Array:
		for _, element := range inner.Elements {
			if literal, ok := element.Value.(hujson.Literal); ok {
				o.add(literal.String(), lines.at(element.StartOffset))
			}
			o.addJSON(element, lines)
		}
	}
}

// addYAML relies on a mapping's content being each key and then its value.
func (o *outline) addYAML(node *yaml.Node) {
	for i, child := range node.Content {
		switch {
		case node.Kind == yaml.MappingNode && i%2 == 1:
			o.inside[node.Content[i-1].Value].addYAML(child)
		case node.Kind == yaml.MappingNode, child.Kind == yaml.ScalarNode:
			o.add(child.Value, child.Line)
		default:
			o.addYAML(child)
		}
	}
}

// lineCounter gives the lines of offsets that come in order, reading the text once.
type lineCounter struct {
	text             []byte
	offset, newlines int
}

func (c *lineCounter) at(offset int) int {
	c.newlines += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.newlines + 1
}
