package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// literalOpening is a literal "${" in toolgate's lists. ${:-$} expands to "$", as the default of a variable with no name.
const literalOpening = "${:-$}{"

type patternSet struct{ invalidInName, variable, endsInVariable, braced, bare, opencode *regexp.Regexp }

var patterns = sync.OnceValue(func() patternSet {
	return patternSet{
		invalidInName:  regexp.MustCompile(`[^\w-]+`),
		variable:       regexp.MustCompile(`\$\{(\w+)(?:\}|:-)`),
		endsInVariable: regexp.MustCompile(`(\$\{\w+(:-[^}]*)?|\{env:\w+)\}$`),
		braced:         regexp.MustCompile(`\$\{[^}"]*\}`),
		bare:           regexp.MustCompile(`\$([A-Za-z_]\w*)`),
		opencode:       regexp.MustCompile(`\{(env|file):([^}"]*)\}`),
	}
})

// escapeVariables escapes each "${" in the entry of a client that expands no variables.
func escapeVariables(written json.RawMessage) json.RawMessage {
	return []byte(strings.ReplaceAll(string(written), "${", literalOpening))
}

func onlyClientFills(reference string) error {
	return fmt.Errorf("only the client can fill in %s", reference)
}

// readCommon reads the entry that Claude's programs, Cursor and VS Code share.
func readCommon(written json.RawMessage) (config.Server, error) {
	var e struct {
		config.Server
		// Env can hold numbers.
		Env            map[string]json.RawMessage `json:"env"`
		EnvFile        string                     `json:"envFile"`
		Auth           json.RawMessage            `json:"auth"`
		SandboxEnabled bool                       `json:"sandboxEnabled"`
	}
	err := json.Unmarshal(written, &e)
	e.Server.Env = map[string]string{}
	for name, value := range e.Env {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		e.Server.Env[name] = text
	}
	switch {
	case e.EnvFile != "" || e.Auth != nil:
		err = errors.New("toolgate has no counterpart of its envFile or auth key")
	case e.SandboxEnabled:
		err = errors.New("it runs under the client's own sandbox rules, which do not carry over")
	}
	return e.Server, err
}

// readEditors reads an entry of VS Code or of an editor made from it, and fills in their variables.
func (p *Plan) readEditors(written json.RawMessage) (config.Server, error) {
	separator := string(filepath.Separator)
	values := map[string]string{
		"workspaceFolder": p.places.Workspace, "workspaceFolderBasename": filepath.Base(p.places.Workspace),
		"userHome": p.places.Home, "pathSeparator": separator, "/": separator,
	}
	var unknown error
	filled := patterns().braced.ReplaceAllStringFunc(string(written), func(reference string) string {
		name := reference[2 : len(reference)-1]
		if variable, ok := strings.CutPrefix(name, "env:"); ok {
			return "${" + variable + "}"
		}
		if value, ok := values[name]; ok {
			quoted := escapeVariables(rawjson.Encode(value))
			return string(quoted[1 : len(quoted)-1])
		}
		// A server such as mcp-remote fills in its own variables.
		if rawjson.Get(written, "env", name) == nil {
			unknown = cmp.Or(unknown, onlyClientFills(reference))
		}
		return literalOpening + name + "}"
	})
	server, err := readCommon([]byte(filled))
	return server, cmp.Or(err, unknown)
}

// envReference is how those editors name a variable.
func envReference(name string) string { return "${env:" + name + "}" }
