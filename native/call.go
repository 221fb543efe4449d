package native

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// call is a client's call with its meaning.
type call struct {
	*Message
	*meaning
	client *adapter
}

// key returns the first of some keys that the input has, or else the first.
func (c *call) key(keys string) string {
	for key := range strings.FieldsSeq(keys) {
		if value := rawjson.Get(c.Input, key); value != nil && string(value) != "null" {
			return key
		}
	}
	first, _, _ := strings.Cut(keys, " ")
	return first
}

// texts returns what is under some keys: at each a string, or a list of strings or of objects that name a file.
func (c *call) texts(keys string) (texts []string) {
	for key := range strings.FieldsSeq(keys) {
		value := rawjson.Get(c.Input, key)
		if text := rawjson.Text(value); text != "" {
			texts = append(texts, text)
		}
		for element := range rawjson.Elements(value) {
			texts = append(texts, cmp.Or(rawjson.Text(element), rawjson.Text(element, "filePath")))
		}
	}
	return texts
}

func (c *call) text(keys string) string { return strings.Join(c.texts(keys), "\n") }

// essence is the same for two messages about one call. Codex trims a patch before it asks about it.
func (c *call) essence() string {
	if c.meaning != nil && c.action == patches {
		return strings.TrimSpace(c.text(c.subject))
	}
	return rawjson.Canonical(c.Input)
}

// tool names the one of ours that does the same.
func (c *call) tool() string {
	usual := map[action]string{runs: "Bash", reads: "Read", lists: "Glob", searches: "Grep", writes: "Write", edits: "Edit", patches: "Edit", fetches: "WebFetch"}
	return cmp.Or(c.rules, usual[c.action])
}

func (c *call) changesFiles() bool {
	return c.meaning != nil && (c.action == writes || c.action == edits || c.action == patches)
}

// editsSameFiles reports whether both calls change some file, by the same name.
func (c *call) editsSameFiles(other *call) bool {
	if !c.changesFiles() || !other.changesFiles() {
		return false
	}
	own, _ := c.subjects() // with an error there are none
	others, _ := other.subjects()
	return slices.ContainsFunc(own, func(name string) bool { return slices.Contains(others, name) })
}

// isSpace is true of all that some client trims, or splits words at.
func isSpace(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' }

// patchedFiles returns the files that a patch's headings name.
func patchedFiles(patch string) (names []string) {
	for line := range strings.Lines(patch) {
		heading, name, _ := strings.Cut(strings.TrimFunc(line, isSpace), ":")
		switch heading {
		case "*** Add File", "*** Update File", "*** Delete File", "*** Move to":
			names = append(names, strings.TrimPrefix(name, " "))
		}
	}
	return names
}

// addressesIn returns the words of a text that are URLs.
func addressesIn(text string) (addresses []string) {
	for word := range strings.FieldsFuncSeq(text, isSpace) {
		if strings.Contains(word, "://") {
			addresses = append(addresses, word)
		}
	}
	return addresses
}

// subjects returns the command, paths or URLs that the call is about. A call that names none cannot be judged.
func (c *call) subjects() (subjects []string, err error) {
	switch c.action {
	case patches:
		subjects = patchedFiles(cmp.Or(c.text(c.subject), rawjson.Text(c.Input)))
	case fetches:
		subjects = append(c.texts(c.subject), addressesIn(c.text(c.prose))...)
		// A WebSocket starts as a request to the same address by HTTP or HTTPS.
		if rest, ok := strings.CutPrefix(rawjson.Text(c.Input, c.socket, "url"), "ws"); ok && c.socket != "" {
			subjects = append(subjects, "http"+rest)
		}
	case runs:
		if command := rawjson.Text(c.Input, c.key(c.subject)); command != "" {
			subjects = []string{command}
		}
	default:
		for _, name := range c.texts(c.subject) {
			if address, err := url.Parse(name); err == nil && address.Scheme == "file" {
				name = address.Path
			}
			subjects = append(subjects, name)
		}
	}
	switch {
	case subjects != nil:
		return subjects, nil
	case c.action == lists || c.action == searches:
		return []string{"."}, nil
	}
	return nil, fmt.Errorf("%s's input has nothing that toolgate can read under %q", c.Tool, c.key(c.subject))
}

// ownInput is the input that rules, hooks and the audit log see: the client's, with the subject under our tool's key for it.
func (c *call) ownInput(subjects []string) json.RawMessage {
	key := map[action]string{runs: "command", lists: "path", searches: "path", fetches: "url"}[c.action]
	key = cmp.Or(key, "file_path")
	input := rawjson.Object{}.AddText(key, subjects[0])
	if len(subjects) > 1 {
		input = input.Add(key+"s", rawjson.Encode(subjects))
	}
	if !rawjson.IsObject(c.Input) {
		return input.Add("input", c.Input).Bytes()
	}
	return input.AddAll(c.Input, key, key+"s").Bytes()
}
