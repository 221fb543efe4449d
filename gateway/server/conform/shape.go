package conform

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// A shape returns a value as a revision allows it, or nil if it cannot be mended.
// A value that is valid comes back as the same slice, and nothing is allocated.
type shape func(value []byte, revision string) []byte

// when accepts the values that pass a test, in every revision.
func when(test func(value []byte) bool) shape {
	return func(value []byte, _ string) []byte {
		if test(value) {
			return value
		}
		return nil
	}
}

var (
	anything  = when(func([]byte) bool { return true })
	never     = when(func([]byte) bool { return false })
	text      = when(rawjson.IsString)
	anyObject = when(rawjson.IsObject)
	boolean   = when(func(value []byte) bool { return value[0] == 't' || value[0] == 'f' })
	number    = when(isNumber)
	integer   = when(isInteger)
	count     = when(func(value []byte) bool { return isInteger(value) && value[0] != '-' })
	fraction  = when(func(value []byte) bool {
		parsed, err := strconv.ParseFloat(string(value), 64)
		return err == nil && 0 <= parsed && parsed <= 1
	})
)

func isNumber(value []byte) bool { return value[0] == '-' || '0' <= value[0] && value[0] <= '9' }

func isInteger(value []byte) bool {
	digits, decimals, _ := bytes.Cut(value, []byte("."))
	return isNumber(value) && !bytes.ContainsAny(digits, "eE") && len(bytes.Trim(decimals, "0")) == 0
}

func oneOf(words ...string) shape {
	return when(func(value []byte) bool {
		return slices.ContainsFunc(words, func(word string) bool { return isText(value, word) })
	})
}

// isText reports whether a value is a string that says word. Only one with escapes is decoded.
func isText(value []byte, word string) bool {
	if bytes.IndexByte(value, '\\') >= 0 {
		return rawjson.Text(value) == word
	}
	return rawjson.IsString(value) && string(value[1:len(value)-1]) == word
}

// since is a shape that came with a revision.
func since(first string, s shape) shape {
	return func(value []byte, revision string) []byte {
		if revision < first {
			return nil
		}
		return s(value, revision)
	}
}

// either is the first of the shapes that the value can be given.
func either(shapes ...shape) shape {
	return func(value []byte, revision string) []byte {
		for _, s := range shapes {
			if mended := s(value, revision); mended != nil {
				return mended
			}
		}
		return nil
	}
}

// always gives a fixed value in the place of any.
func always(replacement string) shape {
	return func([]byte, string) []byte { return []byte(replacement) }
}

// isSame reports whether a shape has left a value as it was.
func isSame(mended, value []byte) bool {
	return len(mended) == len(value) && &mended[0] == &value[0]
}

// listOf leaves out the items that cannot be mended.
func listOf(item shape) shape { return item.mendItems }

func (item shape) mendItems(list []byte, revision string) []byte {
	if list[0] != '[' {
		return nil
	}
	isValid := true
	for value := range rawjson.Elements(list) {
		isValid = isValid && isSame(item(value, revision), value)
	}
	if isValid {
		return list
	}
	var kept [][]byte
	for value := range rawjson.Elements(list) {
		if mended := item(value, revision); mended != nil {
			kept = append(kept, mended)
		}
	}
	return rawjson.Array(kept)
}

// wholeListOf is listOf for a list that means something else without one of its items.
func wholeListOf(item shape) shape {
	list := listOf(item)
	return func(value []byte, revision string) []byte {
		for element := range rawjson.Elements(value) {
			if item(element, revision) == nil {
				return nil
			}
		}
		return list(value, revision)
	}
}

// fields gives the shapes of an object's members, by key. Members that it does not name stay as they are.
type fields map[string]shape

// object leaves out the optional members that cannot be mended. Without a required one, it cannot be mended itself.
func object(required, optional fields) shape {
	o := &objectShape{members: map[string]member{}}
	for key, s := range optional {
		o.members[key] = member{shape: s}
	}
	for key, s := range required {
		o.members[key] = member{shape: s, bit: o.required + 1}
		o.required = o.required<<1 | 1
	}
	return o.mend
}

type objectShape struct {
	members map[string]member
	// required has the bit of each required member.
	required uint
}

type member struct {
	shape shape
	// bit is 0 for an optional member.
	bit uint
}

func (o *objectShape) mend(whole []byte, revision string) []byte {
	if !rawjson.IsObject(whole) {
		return nil
	}
	var found uint
	isValid := true
	for key, value := range rawjson.Members(whole) {
		m, known := o.members[string(key)]
		if !known {
			continue
		}
		mended := m.shape(value, revision)
		if mended == nil && m.bit != 0 {
			return nil
		}
		found |= m.bit
		isValid = isValid && isSame(mended, value)
	}
	switch {
	case found != o.required:
		return nil
	case isValid:
		return whole
	}
	return mendMembers(whole, func(key string, value []byte) []byte {
		if m, known := o.members[key]; known {
			return m.shape(value, revision)
		}
		return value
	})
}

// mapOf is an object whose members all have one shape. Those that cannot be mended are left out.
func mapOf(member shape) shape {
	return func(whole []byte, revision string) []byte {
		if !rawjson.IsObject(whole) {
			return nil
		}
		for _, value := range rawjson.Members(whole) {
			if !isSame(member(value, revision), value) {
				return mendMembers(whole, func(_ string, value []byte) []byte { return member(value, revision) })
			}
		}
		return whole
	}
}

func mendMembers(whole []byte, mend func(key string, value []byte) []byte) []byte {
	var out rawjson.Object
	for key, value := range rawjson.Members(whole) {
		out = out.Add(string(key), mend(string(key), value))
	}
	return out.Bytes()
}

// byType is an object whose "type" says which shape it has.
func byType(shapes fields) shape {
	return func(value []byte, revision string) []byte {
		kind := rawjson.Get(value, "type")
		s := shapes[string(bytes.Trim(kind, `"`))]
		if s == nil {
			s = shapes[rawjson.Text(kind)] // it may have escapes
		}
		if s == nil {
			return nil
		}
		return s(value, revision)
	}
}
