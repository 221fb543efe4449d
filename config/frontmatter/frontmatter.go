// Package frontmatter reads Markdown files that begin with a YAML header, as skills and agents do.
package frontmatter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/config"
)

// maxKeys bounds decoding, which compares every key with every other.
const maxKeys = 1000

// Parse returns a file's header, decoded by the yaml tags of T, and the text after it with LF endings.
// A file with no header is all body. Unknown keys are ignored.
func Parse[T any](data []byte) (header T, body string, err error) {
	data, _, err = transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), data)
	if err != nil {
		return header, "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if strings.ContainsRune(text, 0) {
		return header, "", errors.New("it is not text; save it as UTF-8")
	}
	var head []string
	opened, read := false, 0
	for line := range strings.Lines(text) {
		read += len(line)
		switch trimmed := strings.TrimRightFunc(line, unicode.IsSpace); {
		case trimmed == "---" && opened:
			return header, strings.TrimSpace(text[read:]), decode(head, &header)
		case trimmed == "---":
			opened, line = true, "\n" // keeps the line numbers in errors true
		case trimmed != "" && !opened:
			return header, strings.TrimSpace(text), nil
		}
		head = append(head, strings.ReplaceAll(line, "\u00a0", " ")) // as copied from a web page
	}
	if opened {
		return header, "", errors.New("its header has no closing --- line")
	}
	return header, "", nil
}

func decode[T any](lines []string, header *T) error {
	var document yaml.Node
	err := yaml.Unmarshal([]byte(strings.Join(lines, "")), &document)
	if err != nil && yaml.Unmarshal([]byte(quoteProse(lines)), &document) == nil {
		err = nil
	}
	if err == nil && !document.IsZero() {
		if len(document.Content[0].Content) > 2*maxKeys {
			return fmt.Errorf("its header has more than %d keys", maxKeys)
		}
		err = document.Decode(header)
	}
	if err != nil {
		return fmt.Errorf("its header is not valid: %w", err)
	}
	return nil
}

// quoteProse quotes the values that people write as prose and YAML refuses,
// such as "description: Use when: ..." and "argument-hint: [pr] [priority]".
func quoteProse(lines []string) string {
	var quoted strings.Builder
	for i, line := range lines {
		key, value, ok := strings.Cut(line, ": ")
		continues := i+1 < len(lines) && strings.HasPrefix(lines[i+1], " ")
		isWholeEntry := ok && !continues && !strings.ContainsAny(key, " \t#")
		if isWholeEntry && yaml.Unmarshal([]byte(line), new(yaml.Node)) != nil {
			line = key + ": " + strconv.Quote(strings.TrimSpace(value)) + "\n"
		}
		quoted.WriteString(line)
	}
	return quoted.String()
}

// Text is a string that stays text where YAML would see a list, as in "[file]".
type Text string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (t *Text) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*t = Text(strings.TrimSpace(node.Value))
		return nil
	}
	text, err := yaml.Marshal(node)
	*t = Text(strings.TrimSpace(string(text)))
	return err
}

// List is a YAML list, or a string of items between commas or spaces. Those in parentheses do not split it.
type List []string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (l *List) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(l))
	}
	*l = config.SplitRules(node.Value)
	return nil
}

// Hooks is a header's hooks.
type Hooks []config.DeclaredHook

// UnmarshalYAML implements [yaml.Unmarshaler].
func (h *Hooks) UnmarshalYAML(node *yaml.Node) error {
	if len(node.Content) == 0 && node.Value == "" {
		return nil
	}
	var written any
	if err := node.Decode(&written); err != nil {
		return err
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // a person reads the commands before trusting them
	err := encoder.Encode(written)
	if err == nil {
		*h, err = config.ParseHooks(data.Bytes())
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

// Bool also takes yes, no, on, off, 1 and 0.
type Bool bool

// UnmarshalYAML implements [yaml.Unmarshaler].
func (b *Bool) UnmarshalYAML(node *yaml.Node) error {
	switch strings.ToLower(node.Value) {
	case "true", "yes", "on", "1":
		*b = true
	case "false", "no", "off", "0":
		*b = false
	default:
		return fmt.Errorf("line %d: %.40q is neither true nor false", node.Line, node.Value)
	}
	return nil
}

// HooksIn returns the hooks in a file's header. It is quick for a file that has none, and a broken file has none.
func HooksIn(data []byte) Hooks {
	isUTF16 := bytes.IndexByte(data, 0) >= 0
	if !isUTF16 && !bytes.Contains(data, []byte("hooks")) {
		return nil
	}
	header, _, _ := Parse[struct {
		Hooks Hooks `yaml:"hooks"`
	}](data)
	return header.Hooks
}
