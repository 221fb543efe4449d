package clients

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/native"
)

// Most clients let a call run when its hook times out, so toolgate gives up on a question before that.
const (
	hookTimeout = callTimeout
	hookWait    = "55m"
)

// hook is how a client's own tools are put under the rules.
type hook struct {
	// always is set for a client that keeps some tools, whatever its files say.
	always bool
	// toolsAreOff, for any other client, reports whether its files switch off its tools as init does.
	toolsAreOff func(p config.Places) bool
	// shellStays is set if its shell is among those. sharesRules is set if toolgate reads its rules.
	shellStays, sharesRules bool
	// as names the client in the command, if the hook's file is shared with another.
	as string
	// files are all that can hold hooks, or switch them off. init writes to the first.
	files func(config.Places) []string
	// install has the client run a command line before and after each call.
	install func(p *Plan, file, command string)
	// obstacles returns what keeps the client from running the hook, as far as its files tell. It may be nil.
	obstacles func(p *Plan) []Obstacle
}

// Obstacle is a reason for which a client does not run its hook.
type Obstacle struct{ Problem, Fix string }

// handler is a hook in the form that Claude Code, Codex and Gemini CLI share.
type handler struct {
	Type    string `json:"type"`
	Name    string `json:"name,omitempty"`
	Command string `json:"command"`
	Shell   string `json:"shell,omitempty"`
	Timeout int64  `json:"timeout"`
	Async   bool   `json:"async,omitempty"`
}

// group takes the tools named, or else every tool.
func (h handler) group(tools ...string) []byte {
	h.Type = "command"
	group := rawjson.Object{}.Add("hooks", rawjson.Encode([]handler{h}))
	if tools != nil {
		group = group.AddText("matcher", "^("+strings.Join(tools, "|")+")$")
	}
	return group.Bytes()
}

func (p *Plan) installHook() {
	h := p.client.hook
	if h == nil || !h.always && !p.request.KeepTools {
		return
	}
	p.next.Hook = p.hookCommand()
	h.install(p, h.files(p.places)[0], p.next.Hook)
	if !h.sharesRules && p.keepsShell() {
		p.note("%s's own rules on commands will see only toolgate's script. Put any deny or ask rules of yours in toolgate's settings.", p.client.Title)
	}
	for _, obstacle := range p.obstacles() {
		p.note("%s. Its own tools stay outside the rules until you %s.", obstacle.Problem, obstacle.Fix)
	}
}

func (p *Plan) keepsShell() bool { return p.request.KeepTools || p.client.hook.shellStays }

func (p *Plan) obstacles() []Obstacle {
	if p.client.hook.obstacles == nil {
		return nil
	}
	return p.client.hook.obstacles(p)
}

// peek returns a value from a file that the plan does not change. One that cannot be read has none.
func peek(path string, key ...string) []byte {
	data, _ := readFile(path)
	doc, err := parse(path, data)
	if err != nil {
		return nil
	}
	return doc.editor.Get(key...)
}

// hookCommand ends with status 2, at which a client refuses the call, even if the program is missing or crashes.
func (p *Plan) hookCommand() string {
	args := []string{p.request.Binary, "hook", p.client.hookName(), "--wait", hookWait, "-C", p.places.Workspace}
	if p.request.OwnStateDir {
		args = append(args, "--state-dir", p.places.StateDir)
	}
	// A client that was not started from a terminal lacks these. Its PATH is the one that its commands had before.
	folders := maps.Clone(p.next.Launch.Env)
	maps.DeleteFunc(folders, func(name, _ string) bool { return name == "PATH" || os.Getenv(name) == "" })
	if runtime.GOOS == "windows" {
		return powerShellLine(folders, args)
	}
	return shellLine(folders, args)
}

func shellLine(env map[string]string, args []string) string {
	quote := func(word string) string {
		if !strings.ContainsFunc(word, isSpecial) {
			return word
		}
		// Some clients fill in $NAME before the shell sees it, quoted or not.
		return "'" + strings.NewReplacer("'", `'\''`, "$", "$''").Replace(word) + "'"
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"="+quote(env[name]))
	}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ") + " || exit 2"
}

func isSpecial(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
}

func powerShellLine(env map[string]string, args []string) string {
	quote := func(word string) string {
		return "'" + strings.NewReplacer("'", "''", "’", "’’", "‘", "‘‘").Replace(word) + "'"
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, "$env:"+name+" = "+quote(env[name])+";")
	}
	words = append(words, "&")
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ") + "; if (-not $?) { exit 2 }"
}

// HookShell is the program, with its flags, that takes a hook's command line.
func HookShell() []string {
	if runtime.GOOS == "windows" {
		return []string{"powershell", "-NoProfile", "-Command"}
	}
	return []string{"/bin/sh", "-c"}
}

// Obstacles returns what keeps the client from running the hook that a record installed.
func (c *Client) Obstacles(places config.Places, record *Record) []Obstacle {
	return (&Plan{client: c, places: places, earlier: record, next: record, inPlace: true}).obstacles()
}

func (c *Client) firedPath(places config.Places) string {
	return filepath.Join(places.StateDir, "clients", "fired", strings.TrimSuffix(c.fileName(places), ".json"))
}

// NoteFired keeps the time at which the client ran its hook in a project, as that of an empty file.
func (c *Client) NoteFired(places config.Places) {
	path := c.firedPath(places)
	_ = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)) // only doctor would miss it
}

// Fired returns when the client last ran the hook, if it has since init.
func (c *Client) Fired(places config.Places) (at time.Time, ok bool) {
	fired, err := os.Stat(c.firedPath(places))
	installed, initErr := os.Stat(c.recordPath(places))
	if err != nil || initErr != nil {
		return at, false
	}
	return fired.ModTime(), !fired.ModTime().Before(installed.ModTime())
}

// switchedOff is an obstacle if the first of some files that has a key gives it the value off.
func switchedOff(p *Plan, files []string, off string, key ...string) []Obstacle {
	at := slices.IndexFunc(files, func(file string) bool { return peek(file, key...) != nil })
	if at < 0 || string(peek(files[at], key...)) != off {
		return nil
	}
	return []Obstacle{{p.client.Title + "'s hooks are switched off", "remove " + strings.Join(key, ".") + " from " + files[at]}}
}

// untrustedFolder is the obstacle of a client that reads a project's files only once the person trusts the folder.
func untrustedFolder(p *Plan) Obstacle {
	return Obstacle{p.client.Title + " waits for you to trust this folder", "start " + p.client.program + " here, and say yes"}
}

// LeavesTo reports whether a client that has run this one's hook also has its own in the project, which then judges the call alone.
func (c *Client) LeavesTo(other *Client, places config.Places) bool {
	if c.hook == nil || other.hook == nil || c.hookName() == other.hookName() {
		return false
	}
	text, _ := readFile(other.hook.files(places)[0]) // one that cannot be read has no hook
	return bytes.Contains(text, []byte(" hook "+other.hookName()+" --wait "))
}

// Servers lists the MCP servers that the client may reach by itself.
func (c *Client) Servers(places config.Places) (servers []native.Server) {
	for _, file := range append(c.files(places), places.ServerFile(config.ScopeProject)) {
		lists := peek(file)
		for _, key := range []string{"mcpServers", "servers"} {
			for name, entry := range rawjson.Members(rawjson.Get(lists, key)) {
				words := append([]string{rawjson.Text(entry, "command")}, decodeList(rawjson.Get(entry, "args"))...)
				servers = append(servers, native.Server{Name: string(name), Address: cmp.Or(rawjson.Text(entry, "url"), strings.Join(words, " "))})
			}
		}
	}
	return servers
}

func (c *Client) hookName() string { return cmp.Or(c.hook.as, c.Name) }

// KeepsTools reports whether the client has tools of its own in the project.
func (c *Client) KeepsTools(places config.Places) bool {
	return c.hook != nil && (c.hook.always || !c.hook.toolsAreOff(places))
}
