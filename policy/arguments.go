package policy

import (
	"bytes"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// paramPattern matches one top-level parameter of a call's input.
type paramPattern struct {
	name  string
	value wildcard
}

// matches reads the input as every server might. An allow needs each value
// given for the name to be a matching scalar; a deny or ask needs only one
// match, at any depth and with the name in any letter case.
func (p *paramPattern) matches(input []byte, verdict Verdict) bool {
	found, ours := false, false
	tokens := json.NewTokenizer(input)
	for tokens.Next() {
		switch {
		case tokens.IsKey && tokens.Depth == 1 && tokens.Delim == 0:
			key := string(tokens.String())
			ours = strings.EqualFold(key, p.name)
			if ours && key != p.name && verdict == Allow {
				return false
			}
		case !ours:
		case verdict == Allow:
			nests := tokens.Delim == '{' || tokens.Delim == '['
			if nests || tokens.Delim == 0 && !p.admits(scalar(tokens)) {
				return false
			}
			found = found || tokens.Delim == 0
		case tokens.Delim == 0 && tokens.Kind() != json.Null && p.catches(scalar(tokens)):
			return true
		}
	}
	return found && tokens.Err == nil
}

func scalar(tokens *json.Tokenizer) string {
	switch tokens.Kind().Class() {
	case json.String:
		return string(tokens.String())
	case json.Num:
		if text := string(tokens.Value); strings.ContainsAny(text, ".eE") {
			return strconv.FormatFloat(tokens.Float(), 'f', -1, 64)
		}
	}
	return string(tokens.Value)
}

func (p *paramPattern) admits(value string) bool {
	if p.value == "*" || string(p.value) == value {
		return true
	}
	segments := strings.FieldsFunc(unescaped(value), func(c rune) bool { return c == '/' || c == '\\' })
	return p.value.matches(value) && !slices.Contains(segments, "..")
}

func (p *paramPattern) catches(value string) bool {
	pattern := wildcard(composed(string(p.value)))
	return pattern.matches(composed(value)) || value != "" && pattern.matches(composed(path.Clean(unescaped(value))))
}

func unescaped(value string) string {
	if plain, err := url.PathUnescape(value); err == nil {
		return plain
	}
	return value
}

// maxEscapedPath is the most JSON that a path's 4,096 bytes can take.
const maxEscapedPath = 4096*len(`\u0000`) + len(`""`)

// arguments judges the strings in a local upstream's input that name a restricted path.
// What a server makes of its arguments is unknown, so this is a best effort.
func (j *judge) arguments() (result Decision) {
	rules := j.deny.writes
	if j.Tool.ReadOnly {
		rules = j.deny.reads
	}
	// Without rules, only a name with a slash or a dot can lead to a place that is guarded.
	if len(rules) == 0 && !bytes.ContainsAny(j.Input, `/\.`) {
		return result
	}
	for tokens := json.NewTokenizer(j.Input); tokens.Next() && result.Verdict != Deny; {
		isString := !tokens.IsKey && tokens.Delim == 0 && tokens.Kind().Class() == json.String
		if !isString || len(tokens.Value) > maxEscapedPath {
			continue
		}
		if name, ok := j.argumentPath(tokens.String()); ok {
			result = weightier(result, j.argument(name, rules))
		}
	}
	return result
}

func (j *judge) argumentPath(argument []byte) (fspath.Path, bool) {
	if len(argument) > 3*4096 {
		return fspath.Path{}, false
	}
	text := string(argument)
	if rest, ok := strings.CutPrefix(text, "file://"); ok {
		text = unescaped(strings.TrimPrefix(rest, "localhost"))
	}
	if text == "" || len(text) > 4096 || strings.ContainsRune(text, '\n') || strings.Contains(text, "://") {
		return fspath.Path{}, false
	}
	if !strings.ContainsAny(text, `/\.`) {
		// A plain word is rarely a link, and is not worth system calls.
		name := j.Root + string(filepath.Separator) + text
		return fspath.Path{Given: name, Real: name}, true
	}
	name, err := j.places.Boundary.Resolve(j.Root, j.places.Home, text)
	return name, err == nil
}

func (j *judge) argument(name fspath.Path, rules []*rule) Decision {
	if j.secret(name.Real) {
		return decided(Deny, "No tool may touch toolgate's state or a process's environment, and an argument names %s.", name.Given)
	}
	r, _ := j.pathRestriction(rules, &effect.Effect{Kind: effect.Read, Path: name})
	if r != nil && strings.Contains(filepath.Base(name.Given), " ") {
		// A sentence that ends like a denied name is not a path.
		if _, err := os.Lstat(name.Real); err != nil {
			r = nil
		}
	}
	switch {
	case r != nil:
		d := r.decision()
		d.Reason = "The deny rule " + r.Text + " matches the argument " + j.shorten(name.Given) + "."
		return d
	case !j.Tool.ReadOnly && (j.guarded(name.Real) || j.guarded(name.Given)):
		return personal("An argument names %s, which does not change without a person's approval.", j.shorten(name.Given))
	}
	return Decision{}
}
