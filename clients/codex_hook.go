package clients

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// codexEvents are the events that the hook takes, each with its name in Codex's record of trust.
var codexEvents = [][2]string{{"PreToolUse", "pre_tool_use"}, {"PermissionRequest", "permission_request"}, {"PostToolUse", "post_tool_use"}}

func codexHook() *hook {
	return &hook{
		always: true,
		files: func(p config.Places) []string {
			return []string{filepath.Join(p.Workspace, ".codex", "hooks.json"), filepath.Join(codexHome(p), "hooks.json")}
		},
		install: func(p *Plan, file, command string) {
			for _, event := range codexEvents {
				p.addObject(file, codexHandler(command).group(), "hooks", event[0])
			}
		},
		obstacles: func(p *Plan) []Obstacle {
			obstacles := switchedOff(p, p.client.files(p.places), "false", "features", "hooks")
			if !codexTrustsFolder(p.places) {
				obstacles = append(obstacles, untrustedFolder(p))
			}
			if !codexTrustsHook(p.places, p.next.Hook) {
				obstacles = append(obstacles, Obstacle{"Codex waits for you to trust the hook", "start codex here, and trust toolgate's entries in /hooks"})
			}
			return obstacles
		},
	}
}

func codexHandler(command string) handler {
	return handler{Type: "command", Command: command, Timeout: int64(hookTimeout.Seconds())}
}

func codexTrustsFolder(places config.Places) bool {
	projects := peek(filepath.Join(codexHome(places), "config.toml"), "projects")
	level := cmp.Or(rawjson.Text(projects, places.Workspace, "trust_level"), rawjson.Text(projects, projectRoot(places), "trust_level"))
	return level == "trusted"
}

// codexTrustsHook looks for the digests that Codex saves when a person trusts a project's hooks.
func codexTrustsHook(places config.Places, command string) bool {
	trusted := map[string]bool{}
	for key, state := range rawjson.Members(peek(filepath.Join(codexHome(places), "config.toml"), "hooks", "state")) {
		isProjects := !strings.HasPrefix(string(key), codexHome(places)+string(filepath.Separator)+"hooks.json")
		if isProjects && string(rawjson.Get(state, "enabled")) != "false" {
			trusted[rawjson.Text(state, "trusted_hash")] = true
		}
	}
	withDefaults := rawjson.Set(rawjson.Encode(codexHandler(command)), "async", []byte("false"))
	for _, event := range codexEvents {
		identity := rawjson.Object{}.AddText("event_name", event[1]).Add("hooks", rawjson.Encode([]json.RawMessage{withDefaults}))
		if !trusted[fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(sortedJSON(identity.Bytes()))))] {
			return false
		}
	}
	return true
}
