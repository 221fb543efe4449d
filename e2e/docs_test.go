//go:build linux

package e2e

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/internal/testenv"
)

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// isNoSettings knows the JSON examples of a call, an audit line and a webhook.
	isNoSettings = regexp.MustCompile(`^\{ ?"(operation|v|version)"`)
)

// everyPage visits the README and the manual.
func everyPage(t *testing.T, visit func(path, text string)) {
	paths, _ := filepath.Glob("../docs/*.md")
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		visit(path, string(text))
	}
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	readme, _ := os.ReadFile("../README.md")
	everyPage(t, func(path, text string) {
		if name := strings.TrimPrefix(path, "../"); name != "README.md" && !strings.Contains(string(readme), "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range localLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			page, _ := os.ReadFile(target)
			hasAnchor := slices.ContainsFunc(heading.FindAllStringSubmatch(string(page), -1), func(h []string) bool {
				return strings.NewReplacer(" ", "-", ",", "", "`", "").Replace(strings.ToLower(h[1])) == link[2]
			})
			if err != nil || link[2] != "" && !hasAnchor {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	})
}

func TestTheDocsSettingsLoadCleanly(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"DB_URL=x"}
	loaded := 0
	everyPage(t, func(path, text string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			isSettings := slices.Contains([]string{"json", "jsonc", "yaml"}, block[1]) && !isNoSettings.MatchString(block[2])
			if !isSettings {
				continue
			}
			flag := "--settings"
			if strings.Contains(block[2], `"mcpServers"`) {
				flag = "--mcp-config"
			}
			result := w.run("check", flag, w.write("~/example."+block[1], block[2]), "Glob", `{"pattern": "*"}`)
			loaded++
			if result.status != 0 || strings.Contains(result.stderr, "mistakes") {
				t.Errorf("%s:\n%s\n%s", path, block[2], result.stderr)
			}
		}
	})
	if loaded < 5 {
		t.Errorf("only %d examples were found", loaded)
	}
}

func TestTheDocsGoExampleCompiles(t *testing.T) {
	w := newWorld(t)
	const header = "package main\n\nimport (\n\"context\"\n\"io\"\n\"os\"\n\n\"github.com/toolgate/toolgate/tool\"\n\"github.com/toolgate/toolgate/tool/effect\"\n)\n\nfunc main() {}\n\n"
	overlay := map[string]string{}
	everyPage(t, func(_, text string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] == "go" {
				// It has to seem to be in the module, to import an internal package.
				path, _ := filepath.Abs(fmt.Sprintf("example%d/main.go", len(overlay)))
				overlay[path] = w.write(fmt.Sprint(len(overlay), ".go"), header+block[2])
			}
		}
	})
	if len(overlay) == 0 {
		t.Fatal("no example was found")
	}
	for path := range overlay {
		build := exec.Command("go", "build", "-o", os.DevNull, "-overlay", w.write("overlay.json", encode(object{"Replace": overlay})), path)
		if output, err := build.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	}
}

// notRun says why the commands that start with these words are not run. A toolgate command inside one is held to its flags.
var notRun = map[string]string{
	"docker":             "needs Docker's daemon and a registry",
	"cd deploy/compose":  "prepares Docker Compose",
	"cat":                "prepares Docker Compose",
	"openssl rand":       "prepares Docker Compose",
	"helm install":       "needs a cluster",
	"install":            "writes to the system's folders",
	"cp":                 "writes to the system's folders",
	"useradd":            "needs root",
	"systemctl":          "needs systemd",
	"sudo -u toolgate":   "needs the system's account",
	"claude mcp add":     "needs Claude Code, and a server at a public name",
	"goreleaser":         "needs GoReleaser, and takes minutes",
	"go install":         "is the build that these tests start with",
	"go test":            "runs this test",
	"go run ./cmd/bench": "needs a kernel's source, and takes minutes",
}

// Each page's commands run in order, in a world of their own.
func TestTheDocsCommandsWork(t *testing.T) {
	t.Parallel()
	found := 0
	everyPage(t, func(path, text string) {
		commands := commandsOf(t, text)
		found += len(commands)
		if commands == nil {
			return
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			r := newReader(t)
			for _, words := range commands {
				t.Log(strings.Join(words, " "))
				r.follow(words)
			}
		})
	})
	if found < 40 {
		t.Errorf("only %d commands were found", found)
	}
}

// commandsOf lists the commands of a page's shell blocks. Variables stay as they are written.
func commandsOf(t *testing.T, page string) (commands [][]string) {
	asWritten := &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if name == "IFS" {
			return " "
		}
		return "$" + name
	})}
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		script := block[2]
		if block[1] == "console" {
			script = find(t, `^\$ (.*)`, script)
		} else if block[1] != "sh" {
			continue
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
		if err != nil {
			t.Fatalf("%v in:\n%s", err, script)
		}
		for node := range syntax.Preorder(file) {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				words, err := expand.Fields(asWritten, call.Args...)
				if err != nil {
					t.Fatalf("%v in:\n%s", err, script)
				}
				commands = append(commands, words)
			}
		}
	}
	return commands
}

// reader follows a page. Models, servers and addresses that the page names have stand-ins on loopback.
type reader struct {
	*world
	// last is what the previous command printed.
	last string
}

func newReader(t *testing.T) *reader {
	r := &reader{world: newWorld(t)}
	r.useModel("anthropic", func(*heard) step { return says("All is well.") })
	npx := r.serverScript("~/bin/npx")
	r.env = append(r.env, "PATH="+filepath.Dir(npx)+":"+os.Getenv("PATH"))
	r.write("new.json", "{}")
	return r
}

func (r *reader) follow(words []string) {
	line := strings.Join(words, " ")
	for start := range notRun {
		if strings.HasPrefix(line+" ", start+" ") {
			if inner := regexp.MustCompile(`(?:exec|-u) toolgate toolgate (.*)`).FindStringSubmatch(line); inner != nil {
				r.must(append(strings.Fields(inner[1]), "--help")...)
			}
			return
		}
	}
	switch {
	case words[0] == "toolgate":
		r.toolgate(words[1:])
	case strings.HasPrefix(line, "go run ./cmd/toolgate "):
		r.toolgate(words[3:])
	case words[0] == "git":
		r.write("a.txt", "old\n")
		r.commitAll()
		r.write("a.txt", "new\n")
		r.last = r.program(words)
	case words[0] == "curl":
		r.write("issue.json", "{}")
		e := r.listen()
		fill := strings.NewReplacer("http://localhost:8080", e.url, "$ID", find(r.t, `Created (\w+)`, r.last), "$SECRET", find(r.t, `Bearer ([\w-]+)`, r.last))
		for i, word := range words {
			words[i] = fill.Replace(word)
		}
		contains(r.t, words[len(words)-1], e.url)
		r.program(append(words, "--fail"))
	default:
		r.t.Errorf("run %q, or say in notRun why it cannot be", line)
	}
}

// program runs a command that is not toolgate.
func (r *reader) program(words []string) string {
	testenv.Need(r.t, words[0])
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = r.dir, r.command().Env
	return r.succeeded(r.finish(cmd))
}

func (r *reader) succeeded(result outcome) string {
	r.t.Helper()
	if result.status != 0 {
		r.t.Fatalf("status %d\n%s", result.status, result.all())
	}
	return result.stdout
}

// toolgate sets up what a command needs, and runs it to its end.
func (r *reader) toolgate(args []string) {
	t, has := r.t, func(word string) bool { return slices.Contains(args, word) }
	switch name := args[0]; {
	case name == "serve" && has("--http"):
		r.serveTeam(args[1:])
	case name == "serve":
		r.stdio(dial{}, args[1:]...).ok("Glob", object{"pattern": "*"}, "new.json")
	case name == "agent" && has("-p"):
		cmd := r.command(args...)
		cmd.Stdin = strings.NewReader(r.last)
		contains(t, r.succeeded(r.finish(cmd)), "All is well.")
	case name == "agent":
		s := r.open(args...)
		s.answer(t, "> ", "hello\r")
		s.answer(t, "All is well.", "\x04")
		r.succeeded(s.wait())
	case name == "console":
		s := r.open(args...)
		s.answer(t, "\n", "")
		r.enter(find(t, `http://\S+`, s.String()))
		s.press("\x03")
		r.succeeded(s.wait())
	case name == "approvals" && has("--watch"):
		s := r.open(args...)
		s.answer(t, "Waiting", "")
		result := r.stdio(dial{}).start("Bash", shell("touch watched"))
		s.answer(t, "Allow this call?", "once\n")
		wantOK(t, result())
		s.answer(t, "Approved", "\x03")
		s.wait()
	case name == "approve", name == "deny":
		args[1] = r.ask()
		r.confirm(args...)
		lacks(t, r.must("approvals", "--json"), args[1])
	case name == "audit" && has("--follow"):
		s := r.open(args...)
		r.ask()
		s.answer(t, "Bash", "\x03")
		s.wait()
	case name == "audit":
		r.ask()
		r.must(args...)
	case name == "trust":
		r.write(".claude/settings.json", `{"permissions": {"allow": ["Bash(npm test *)"]}}`)
		contains(t, r.confirm(args...), `+ permissions.allow "Bash(npm test *)"`, "Trust all this? [y/N]")
	case name == "init":
		// It may offer to move servers and to switch tools off, before it asks.
		find(t, "Done|Restored", r.succeeded(r.typing("y\ny\ny\n", args...)))
	case name == "call" && strings.Contains(args[len(args)-1], "curl"):
		testenv.Need(t, "curl")
		needSandbox(r.world)
		r.withInternet(sayHost)
		contains(t, r.succeeded(r.typing("1\n", args...)), "Connect to example.com", "this is example.com")
	case name == "call" && strings.Contains(args[len(args)-1], "notes/"):
		needSandbox(r.world)
		r.last = r.must(args...)
	case name == "mcp" && has("add"):
		if last := &args[len(args)-1]; strings.Contains(*last, "://") {
			remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdkServer() }, &mcp.StreamableHTTPOptions{Stateless: true}))
			t.Cleanup(remote.Close)
			*last = remote.URL
		}
		r.confirm(args...)
	case name == "mcp":
		contains(t, r.must(args...), "connected")
	default:
		r.last = r.must(args...)
	}
}

// ask leaves a new call waiting for approval, and returns its id.
func (r *reader) ask() string {
	c := r.stdio(dial{})
	return approvalID(r.t, c.fails("Bash", object{"command": "sh " + rand.Text()}))
}

// serveTeam starts a server with TLS on a free loopback port, and gets in with the token that the previous command printed.
func (r *reader) serveTeam(args []string) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		r.t.Fatal(err)
	}
	r.write("fullchain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	args[slices.Index(args, "--http")+1] = "127.0.0.1:0"
	request, _ := http.NewRequest(http.MethodGet, r.listen(args...).url+"/metrics", nil)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.last))
	if status, body := statusAndBody(donor.Client().Do(request)); status != http.StatusOK {
		r.t.Errorf("%d %s", status, body)
	}
}
