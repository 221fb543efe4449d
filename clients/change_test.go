package clients

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// editText returns a file's text after an edit.
func editText(path string, text []byte, edit func(editor) error) ([]byte, error) {
	doc, err := parse(path, text)
	if err == nil {
		err = edit(doc.editor)
	}
	if err != nil {
		return nil, err
	}
	return doc.save()
}

func TestChangesKeepWhatWasWritten(t *testing.T) {
	remove, switchOff := change{Key: []string{"a", "b"}}, change{Key: []string{"a", "b"}, New: rawjson.Encode(false)}
	many := strings.Repeat(`{"[":[]},`, 30_000)
	for _, c := range []struct {
		name, file, text string
		change           change
		want             string
	}{
		{"comments around a removed member", "c.json", "{\"a\": {\n// \"old\": 1,\n\"b\": [/* in */], // after\n\"c\": 2}}", remove,
			"{\"a\": {\n// \"old\": 1,\n    /* in */\n    // after\n\"c\": 2}}"},
		{"no comma is left behind", "c.json", `{"a": {"c": 2 , "b": 1}}`, remove, `{"a": {"c": 2}}`},
		{"nothing but comments", "c.json", "// off\r\n", change{Key: []string{"a"}, New: rawjson.Encode(1)}, "// off\r\n{\r\n  \"a\": 1\r\n}\r\n"},
		{"a long history", "c.json", `{"h": [` + many + `], "a": {"b": 1}}`, remove, `{"h": [` + many + `], "a": {}}`},
		{"a value set in place", "c.toml", "[a]\nb = true # why\nc = 1\n", switchOff, "[a]\nb = false # why\nc = 1\n"},
		{"a byte order mark", "c.toml", "\ufeff[a]\r\n  b = true", switchOff, "\ufeff[a]\r\n  b = false"},
		{"UTF-16", "c.json", "\xfe\xff\x00{\x00}", remove, "\xfe\xff\x00{\x00}"},
		{"a dotted parent", "c.toml", "a.c = 1\n[z]\n", switchOff, "a.c = 1\na.b = false\n[z]\n"},
		{"a removed table's comments", "c.toml", "[a.b] # one\nc = '#' # two\nd = 1\n", remove, "# one\n# two\n"},
	} {
		if got, err := editText(c.file, []byte(c.text), c.change.apply); err != nil || string(got) != c.want {
			t.Errorf("%s: got %.200q, %v", c.name, got, err)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	text := `{"a":` + strings.Repeat(`["]", /*]*/`, 30_000)
	if _, err := editText("c.json", []byte(text), nil); err == nil || !strings.Contains(err.Error(), "one inside another") {
		t.Error(err)
	}
}

func TestSecretsAreKnownAndNeverShown(t *testing.T) {
	for entry, secret := range map[string]bool{
		`{"env": {"PAT": "hunter2"}}`:                                           true,
		`{"env": {"HEADERS": "{\"X-Id\": \"hunter2\"}"}}`:                       true,
		`{"headers": {"X-Id": "hunter2"}}`:                                      true,
		`{"args": ["--api-key", "hunter2"]}`:                                    true,
		`{"url": "https://me:hunter2@example.com"}`:                             true,
		`{"oauth": {"clientSecret": "hunter2"}}`:                                true,
		`{"args": ["-y", "a b"], "env": {"A": "${A:-1}", "B": "{env:B}"}}`:      false,
		`{"url": "https://example.com", "headers": {"A": "Bearer ${env:KEY}"}}`: false,
	} {
		var server config.Server
		if err := json.Unmarshal([]byte(entry), &server); err != nil {
			t.Fatal(err)
		}
		shown := (&change{Key: []string{"mcpServers", "s"}, New: []byte(entry)}).String()
		if new(Plan).holdsSecret(server) != secret || strings.Contains(shown, "hunter2") {
			t.Errorf("%s: a secret: %v, shown as %s", entry, !secret, shown)
		}
	}
}

func FuzzJSONChanges(f *testing.F) {
	f.Add("// note1\r\n{\"a\": {\"b\": [1, /* note2 */], // note3\r\n\"c\": true,}, \"z\": 1}")
	f.Add(`{"z": {"a": "]"}, "a": {"c": null , "list": ["x" /* note1 */, "y"], "b": {}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		checkChanges(t, "c.json", text, change{Key: []string{"a", "b"}}, change{Key: []string{"a", "list"}, Items: []string{"x", "new"}})
	})
}

func FuzzTOMLChanges(f *testing.F) {
	f.Add("# note1\r\nz = 1\r\n[a] # note2\r\nc = true # note3\r\n[a.b]\r\nd = '''\r\n[x]'''")
	f.Add("a.c = [\n1,\n]\n[[z]]\n\"a.b\" = { c = 1 } # note1\n")
	f.Fuzz(func(t *testing.T, text string) { checkChanges(t, "c.toml", text) })
}

// checkChanges makes each change and takes it back. Unless it is refused, it must hold, and spare the rest.
func checkChanges(t *testing.T, file, text string, changes ...change) {
	get := func(text []byte, key ...string) (value json.RawMessage) {
		if _, err := editText(file, text, func(e editor) error { value = e.Get(key...); return nil }); err != nil {
			t.Fatalf("%q cannot be read: %v", text, err)
		}
		return value
	}
	before, err := editText(file, []byte(text), func(editor) error { return nil })
	if err != nil {
		return
	}
	changes = append(changes, change{Key: []string{"a", "c"}, New: rawjson.Encode(false)}, change{Key: []string{"a", serverName}, New: rawjson.Encode(entry{Command: `C:\é "x"`})})
	for _, c := range changes {
		after, err := editText(file, before, c.apply)
		if err != nil {
			continue
		}
		if c.Items == nil && !sameJSON(get(after, c.Key...), c.New) {
			t.Fatalf("%v does not hold in %q", &c, after)
		}
		undone, err := editText(file, after, c.revert)
		if err != nil {
			t.Fatal(err)
		}
		hadValue := c.Items == nil && c.Old != nil
		lostValue := hadValue && !sameJSON(get(undone, c.Key...), c.Old)
		lostNeighbour := !sameJSON(get(undone, "z"), get(before, "z"))
		if lostValue || lostNeighbour {
			t.Fatalf("%v, taken back, leaves %q, %v", &c, undone, err)
		}
		// A value that is replaced takes the comments inside it along.
		if c.New != nil && c.Old != nil && strings.ContainsAny(string(c.Old), `[{"`) {
			continue
		}
		for _, note := range regexp.MustCompile(`note\d`).FindAllString(string(before), -1) {
			if !strings.Contains(string(undone), note) {
				t.Fatalf("%v loses %s: %q", &c, note, undone)
			}
		}
	}
}

func TestASecretIsNotMovedToAFileThatMoreCanRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	places := config.Places{ConfigDir: t.TempDir()}
	from, to := filepath.Join(t.TempDir(), "client.json"), places.ServerFile(config.ScopeUser)
	for mode, refused := range map[os.FileMode]bool{0o600: false, 0o644: true} {
		if err := errors.Join(os.WriteFile(from, nil, 0o600), os.WriteFile(to, nil, mode), os.Chmod(to, mode)); err != nil {
			t.Fatal(err)
		}
		p := &Plan{client: codex(), places: places}
		err := p.copyServer("s", config.Server{Command: "s", Env: map[string]string{"PAT": "hunter2"}}, source{file: from})
		if (err != nil) != refused || strings.Contains(string(p.get(to, "mcpServers")), "hunter2") == refused {
			t.Errorf("mode %v: %v", mode, err)
		}
	}
}
