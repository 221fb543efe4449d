package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"github.com/tailscale/hujson"
)

const errNotDir = syscall.ENOTDIR

// SaveLocal adds values to the list at a dotted key of the project's local settings, and trusts just those.
func SaveLocal(places Places, key string, values []string) error {
	path := places.LocalSettings()
	if path == "" {
		return errors.New("there is no workspace to save the rule in")
	}
	entries := make([]Entry, len(values))
	for i, value := range values {
		entries[i] = NewEntry(places, path, key, value)
	}
	if err := UpdateTrust(places, func(t *Trust) { t.Add(entries...) }); err != nil {
		return err
	}
	return editProjectFile(places, path, func(e *Editor) error {
		return e.Append(strings.Split(key, "."), values...)
	})
}

// editProjectFile is EditFile for the files that toolgate keeps in a project or in the user's folder.
func editProjectFile(places Places, path string, edit func(*Editor) error) error {
	return changeFile(places, path, func(perm fs.FileMode) error { return EditFile(path, perm, edit) })
}

// WriteFile replaces a file in a project or in the user's folders, atomically.
func WriteFile(places Places, path string, data []byte) error {
	return changeFile(places, path, func(perm fs.FileMode) error { return replaceFile(path, data, perm) })
}

// changeFile runs write with the mode that a new file at path should have.
func changeFile(places Places, path string, write func(fs.FileMode) error) error {
	return withLock(places, func() error {
		if err := CheckNoLink(places, path); err != nil {
			return err
		}
		switch dir := filepath.Dir(path); {
		case !places.inProject(path):
		case dir == places.Workspace:
			return write(0o644)
		case dir == filepath.Dir(places.LocalSettings()):
			if err := keepOutOfGit(dir); err != nil {
				return err
			}
		}
		return write(0o600)
	})
}

func (p Places) inProject(path string) bool {
	return p.Workspace != "" && strings.HasPrefix(path, p.Workspace+string(filepath.Separator)) && filepath.Dir(path) != p.ConfigDir
}

// CheckNoLink refuses a project's file that is a link: a repository could point it at the user's own, which needs no trust.
func CheckNoLink(places Places, path string) error {
	for _, part := range []string{filepath.Dir(path), path} {
		if target, err := os.Readlink(part); err == nil && places.inProject(part) && places.inProject(path) {
			return fmt.Errorf("%s is a link to %s; make the change there by hand", part, target)
		}
	}
	return nil
}

func keepOutOfGit(dir string) error {
	path := filepath.Join(dir, ".gitignore")
	if target, err := os.Readlink(path); err == nil {
		return fmt.Errorf("%s is a link to %s; replace it with a file", path, target)
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	const ours = "/settings.local.json\n/mcp.json\n"
	switch {
	case text == nil:
		return replaceFile(path, []byte(ours+"/.gitignore\n"), 0o644)
	case !bytes.Contains(text, []byte("settings.local.json")):
		return replaceFile(path, append(text, "\n"+ours...), 0o644)
	}
	return nil
}

// EditFile changes a JSON file, keeping its comments, layout and line endings. A missing file starts empty.
func EditFile(path string, perm fs.FileMode, edit func(*Editor) error) error {
	before, err := readText(path)
	if err != nil {
		return err
	}
	after, err := EditText(before, edit)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if bytes.Equal(before, after) {
		return nil
	}
	return replaceFile(path, after, perm)
}

// EditText is EditFile in memory.
func EditText(text []byte, edit func(*Editor) error) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	root, err := parseHuJSON(text)
	if err != nil {
		return nil, err
	}
	root.AfterExtra = root.AfterExtra[:len(root.AfterExtra)-1] // the newline that parsing added
	editor := &Editor{root: root, newline: "\n", indent: "  "}
	if bytes.Contains(text, []byte("\r\n")) {
		editor.newline = "\r\n"
	}
	if members := root.Value.(*hujson.Object).Members; len(members) > 0 {
		if before := members[0].Name.BeforeExtra; bytes.ContainsRune(before, '\n') {
			editor.indent = string(before[bytes.LastIndexByte(before, '\n')+1:])
		}
	}
	if err := edit(editor); err != nil {
		return nil, err
	}
	return editor.root.Pack(), nil
}

// Editor changes parts of a JSON document and leaves the rest as it was written.
type Editor struct {
	root            hujson.Value
	newline, indent string
}

// Get returns the value at path as plain JSON, or nil.
func (e *Editor) Get(path ...string) json.RawMessage {
	value := e.find(path)
	if value == nil {
		return nil
	}
	plain := value.Clone()
	plain.Minimize()
	return plain.Pack()
}

// Set puts a value at path, making the objects that lead to it.
func (e *Editor) Set(path []string, value json.RawMessage) error {
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, value, strings.Repeat(e.indent, len(path)), e.indent); err != nil {
		return err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(pretty.Bytes(), []byte("\n"), []byte(e.newline)))
	if err != nil {
		return err
	}
	if existing := e.find(path); existing != nil {
		existing.Value = parsed.Value
		return nil
	}
	parentPath := path[:len(path)-1]
	if parent := e.Get(parentPath...); parent == nil || string(parent) == "null" {
		if err := e.Set(parentPath, json.RawMessage("{}")); err != nil {
			return err
		}
	}
	parent, ok := e.find(parentPath).Value.(*hujson.Object)
	if !ok {
		return fmt.Errorf("%s is not an object", strings.Join(parentPath, "."))
	}
	name := hujson.Value{BeforeExtra: e.openLine(&parent.AfterExtra, len(path)), Value: hujson.String(path[len(path)-1])}
	parent.Members = append(parent.Members, hujson.ObjectMember{Name: name, Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: parsed.Value}})
	return nil
}

// Append adds to the list at path the values that it lacks.
func (e *Editor) Append(path []string, values ...string) error {
	if list := e.Get(path...); list == nil || string(list) == "null" {
		if err := e.Set(path, json.RawMessage("[]")); err != nil {
			return err
		}
	}
	list, ok := e.find(path).Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	for _, value := range values {
		if !slices.ContainsFunc(list.Elements, func(v hujson.Value) bool { return isString(v, value) }) {
			list.Elements = append(list.Elements, hujson.Value{BeforeExtra: e.openLine(&list.AfterExtra, len(path)+1), Value: hujson.String(value)})
		}
	}
	return nil
}

// Drop takes values out of the list at path.
func (e *Editor) Drop(path []string, values ...string) error {
	found := e.find(path)
	if found == nil {
		return nil
	}
	list, ok := found.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s is not a list", strings.Join(path, "."))
	}
	for _, value := range values {
		if at := slices.IndexFunc(list.Elements, func(v hujson.Value) bool { return isString(v, value) }); at >= 0 {
			if err := e.Remove(append(slices.Clip(path), strconv.Itoa(at))...); err != nil {
				return err
			}
		}
	}
	return nil
}

// Remove deletes the member at path, if there is one.
func (e *Editor) Remove(path ...string) error {
	if e.find(path) == nil {
		return nil
	}
	patch, err := json.Marshal([]map[string]string{{"op": "remove", "path": pointer(path)}})
	if err != nil {
		return err
	}
	return e.root.Patch(patch)
}

// openLine returns what goes before a new last item. A comment that ended the old last line stays on it.
func (e *Editor) openLine(closing *hujson.Extra, depth int) hujson.Extra {
	comment := bytes.TrimRight(*closing, " \t\r\n")
	*closing = hujson.Extra(e.newline + strings.Repeat(e.indent, depth-1))
	return append(bytes.Clone(comment), e.newline+strings.Repeat(e.indent, depth)...)
}

func (e *Editor) find(path []string) *hujson.Value {
	return e.root.Find(pointer(path))
}

func pointer(path []string) string {
	var joined strings.Builder
	for _, key := range path {
		joined.WriteString("/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1"))
	}
	return joined.String()
}

func isString(value hujson.Value, text string) bool {
	literal, ok := value.Value.(hujson.Literal)
	return ok && literal.Kind() == '"' && literal.String() == text
}

// replaceFile writes atomically, through a link if path is one.
func replaceFile(path string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), perm|0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, perm)
}

// withLock keeps other toolgate processes from changing settings or trust meanwhile.
func withLock(places Places, work func() error) error {
	if places.StateDir == "" {
		return ErrNoStateDir
	}
	lock := flock.New(filepath.Join(places.StateDir, "settings.lock"))
	if err := errors.Join(os.MkdirAll(places.StateDir, 0o700), lock.Lock()); err != nil {
		return fmt.Errorf("the state folder is not writable; name another with --state-dir: %w", err)
	}
	defer lock.Close()
	return work()
}
