package file

import (
	"bytes"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// layout is how a notebook spaces its JSON: Jupyter indents by one, Colab by two, and some
// programs write one line. Values that an edit does not touch are copied, spacing and all.
type layout struct{ newline, indent, colon string }

// layoutOf goes by what follows the opening brace.
func layoutOf(root []byte) layout {
	const maxIndent = 8
	gap := string(root[1:bytes.IndexByte(root, '"')])
	end := strings.LastIndexByte(gap, '\n')
	if end < 0 {
		return layout{colon: ":"}
	}
	l := layout{"\n", gap[end+1 : min(len(gap), end+1+maxIndent)], ": "}
	if strings.HasSuffix(gap[:end], "\r") {
		l.newline = "\r\n"
	}
	return l
}

// container is an array or object being written at some depth.
type container struct {
	out []byte
	// lead is the white space before each item, and finish that before the closing bracket.
	lead, finish string
	empty        bool
}

func (l layout) open(bracket byte, depth, size int) *container {
	finish := l.newline + strings.Repeat(l.indent, depth)
	return &container{out: append(make([]byte, 0, size), bracket), lead: finish + l.indent, finish: finish, empty: true}
}

func (c *container) add(parts ...[]byte) {
	if !c.empty {
		c.out = append(c.out, ',')
	}
	c.empty = false
	c.out = append(c.out, c.lead...)
	for _, part := range parts {
		c.out = append(c.out, part...)
	}
}

func (c *container) close(bracket byte) []byte {
	if !c.empty {
		c.out = append(c.out, c.finish...)
	}
	return append(c.out, bracket)
}

func (l layout) array(depth int, items [][]byte) []byte {
	size := 0
	for _, item := range items {
		size += len(item) + len(",\r\n") + (depth+1)*len(l.indent)
	}
	c := l.open('[', depth, size+64)
	for _, item := range items {
		c.add(item)
	}
	return c.close(']')
}

// field is a member of an object. With a nil value it is one to remove.
type field struct {
	key   string
	value []byte
}

// with returns a copy of an object with some fields set. They must be sorted by key, so that a new one goes where Jupyter would put it.
func (l layout) with(object []byte, depth int, fields ...field) []byte {
	c := l.open('{', depth, 0)
	add := func(f field) {
		if f.value != nil {
			c.out = slices.Grow(c.out, len(f.value)+4096) // the cells are most of a file, and should be copied once
			c.add(rawjson.String(f.key), []byte(l.colon), f.value)
		}
	}
	missing := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return rawjson.Get(object, f.key) != nil })
	for key, value := range rawjson.Members(object) {
		for ; len(missing) > 0 && missing[0].key < string(key); missing = missing[1:] {
			add(missing[0])
		}
		if i := slices.IndexFunc(fields, func(f field) bool { return f.key == string(key) }); i >= 0 {
			value = fields[i].value
		}
		add(field{string(key), value})
	}
	for _, f := range missing {
		add(f)
	}
	return c.close('}')
}
