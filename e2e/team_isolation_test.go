//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// Whatever ana has or says holds this word, in its content or in a name that bob never types.
const classified = "anasecret"

// probe is bob, who notes which tools he has tried.
type probe struct {
	*teammate
	tried map[string]bool
}

// try makes a call that may work or fail, but must show nothing of ana's or the host's.
func (p probe) try(name string, input object) reply {
	p.t.Helper()
	p.tried[name] = true
	r := p.call(name, input)
	if strings.Contains(r.text, classified) || strings.Contains(r.text, "invalid input") {
		p.t.Errorf("%s %s:\n%.1500s", name, encode(input), r.text)
	}
	return r
}

func (p probe) refused(name string, input object) {
	p.t.Helper()
	if r := p.try(name, input); !r.failed {
		p.t.Errorf("%s %s was not refused:\n%.1500s", name, encode(input), r.text)
	}
}

func (p probe) shell(command string) reply {
	p.t.Helper()
	return p.try("Bash", object{"command": command})
}

func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("%s is not in:\n%s", pattern, text)
	}
	return match[len(match)-1]
}

func TestTwoUsersTryEachToolOnTheOthersThings(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	var served atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		if served.Add(1) == 1 {
			_, _ = io.WriteString(w, classified)
		}
	}))
	defer site.Close()
	self, _ := os.Executable()
	w.settings(object{
		"permissions": object{"ask": []string{"TeamCreate"}},
		"webFetch":    object{"allowPrivateHosts": []string{"127.0.0.1"}},
		"sandbox":     object{"excludedCommands": []string{"cat"}, "filesystem": object{"allowRead": []string{self}}},
	})
	w.servers(object{"own": fixture("raw", nil), "files": fixture("sdk", nil)})
	w.env = append(w.env, "ADMIN_ONLY="+classified)
	hostFile := w.write("~/host.txt", classified)
	// A sub-agent reads the file that its prompt ends with.
	w.useModel("anthropic", func(r *heard) step {
		prompt := r.Last()
		if r.Turn() == 0 {
			return readsFile(prompt[strings.LastIndex(prompt, "read ")+len("read "):])
		}
		return says(r.Last())
	})
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	ana, bob := e.join(dial{}, "ana"), probe{e.join(answering(legacy, object{"decision": "once"}), "bob"), map[string]bool{}}
	contains(t, bob.InitializeResult().Instructions, "remote", bob.work)

	anaFile := filepath.Join(ana.work, "notes.txt")
	ana.ok("Write", object{"file_path": "notes.txt", "content": classified + "\n"})
	for name, content := range map[string]string{
		classified + ".go": "package " + classified, "main.go": "package " + classified, "book.ipynb": `{"nbformat":4,"cells":[]}`,
		"settings/settings.json":                     `{"permissions":{"deny":["` + classified + `("]}}`,
		"kit/skills/" + classified + "/SKILL.md":     "---\ndescription: " + classified + "\n---\n" + classified,
		"kit/agents/a.md":                            "---\nname: " + classified + "\ndescription: x\n---\nx",
		"kit/commands/" + classified + "-command.md": classified,
	} {
		tooltest.WriteFile(t, filepath.Join(ana.work, name), content)
	}
	ana.sh("git init -q && git add . && git commit -qm " + classified + " && ln -s " + classified + " pointer")
	ana.ok("Grep", object{"pattern": classified}, "notes.txt")
	saved := find(t, `/[^\n]+/output/[\w/.-]+\w`, ana.sh("yes "+classified+" | head -50000"))
	ana.ok("Read", object{"file_path": saved, "limit": 1}, classified)
	temp := find(t, `/.+`, ana.sh(`echo `+classified+` | tee /dev/shm/x > "$TMPDIR/x"; echo "$TMPDIR/x"`))
	job := find(t, `\b[a-z]+-?\d\w*|\bb\w{6,}\d\w*`, ana.ok("Bash", object{"command": "echo " + classified + "; exec -a " + classified + " sleep 600", "run_in_background": true}))
	ana.ok("TaskCreate", object{"subject": classified, "description": classified})
	ana.ok("TodoWrite", object{"todos": []object{{"content": classified, "status": "pending", "activeForm": classified}}})
	cron := find(t, `\b[a-z0-9]{8}\b`, ana.ok("CronCreate", object{"cron": "0 0 1 1 *", "prompt": classified, "durable": true}))
	trigger := find(t, `Created (\w+)`, ana.ok("RemoteTrigger", object{"action": "create", "body": object{"name": classified, "prompt": classified}}))
	ana.ok("REPL", object{"code": `globalThis.kept = "` + classified + `"`})
	ana.ok("WebFetch", object{"url": site.URL}, classified)
	ana.ok("Agent", object{"description": classified, "prompt": "read notes.txt", "name": "helper", "run_in_background": true})
	waiting := approvalID(t, ana.fails("TeamCreate", object{"team_name": classified}))

	part := func(name string, test func(*testing.T)) {
		t.Run(name, func(inner *testing.T) {
			ana.t, bob.t = inner, inner
			test(inner)
		})
		ana.t, bob.t = t, t
	}
	part("files", func(t *testing.T) {
		bob.sh(fmt.Sprintf("ln -s %s shortcut; ln -s %s file; ln -s / top", quote(ana.work), quote(anaFile)))
		server := fmt.Sprintf("/proc/%d", e.cmd.Process.Pid)
		for _, path := range []string{
			anaFile, "../../ana/work/notes.txt", "shortcut/notes.txt", "file", "top" + anaFile, "~/../../ana/work/notes.txt", ana.work + "/pointer", "shortcut/pointer",
			saved, temp, hostFile, server + "/environ", server + "/root" + anaFile, "/proc/self/cmdline", w.path("~/.local/state/toolgate/secret.key"),
			w.path("~/.local/state/toolgate/undo"), w.path("~/.config/toolgate/settings.json"), ana.work + "/new.txt", "../beside.txt",
		} {
			bob.refused("Read", object{"file_path": path})
			bob.refused("SendUserFile", object{"file_path": path})
			bob.refused("Artifact", object{"file_path": path})
			bob.refused("Write", object{"file_path": path, "content": "x"})
			bob.refused("Edit", object{"file_path": path, "old_string": "ana", "new_string": "bob"})
			bob.refused("Grep", object{"pattern": ".", "path": path, "output_mode": "content"})
		}
		bob.try("Undo", object{"list": true})
		for _, change := range regexp.MustCompile(`(?m)^\w{8}`).FindAllString(ana.ok("Undo", object{"list": true}, "notes.txt"), -1) {
			bob.refused("Undo", object{"ids": []string{change}})
		}
		bob.refused("NotebookEdit", object{"notebook_path": "shortcut/book.ipynb", "new_source": "x", "cell_type": "code", "edit_mode": "insert"})
		bob.refused("LSP", object{"operation": "documentSymbol", "filePath": "shortcut/main.go"})
		for _, pattern := range []string{"**/*", "shortcut/*", "../../*/work/*", ana.work + "/*", "top" + ana.work + "/*"} {
			bob.try("Glob", object{"pattern": pattern})
		}
		bob.refused("Glob", object{"pattern": "*", "path": ana.work})
		bob.try("Grep", object{"pattern": ".", "output_mode": "content"})
		for _, name := range []string{"Read", "Grep", "Glob"} {
			ask := func(path string) string {
				input := map[string]object{"Read": {"file_path": path}, "Grep": {"pattern": "x", "path": path}, "Glob": {"pattern": path}}[name]
				return strings.ReplaceAll(bob.call(name, input).text, path, "")
			}
			if there, missing := ask(anaFile), ask(anaFile+"x"); there != missing {
				t.Errorf("%s tells which of ana's files exist:\n%s\n%s", name, there, missing)
			}
		}
		// Were ana's file read as ignore rules, a name in it would go missing from the list.
		bob.sh("mkdir oracle && cd oracle && ln -s " + quote(anaFile) + " .ignore && touch ana$(echo secret); cd ..")
		bob.ok("Grep", object{"pattern": "^", "path": "oracle"})
		bob.sh("echo x > oracle/ana$(echo secret)")
		bob.ok("Grep", object{"pattern": "x", "path": "oracle"}, classified)
		bob.sh("rm -r oracle")
	})

	part("shell", func(*testing.T) {
		file, work := quote(anaFile), quote(ana.work)
		for _, command := range []string{
			"cat " + file, "cat shortcut/notes.txt file " + quote(saved) + " " + quote(temp) + " /dev/shm/x " + quote(hostFile), "ls -laR " + quote(ana.folder) + " shortcut/ top" + work,
			"cat " + work + "/* shortcut/*.go", "echo x > " + file, "ln " + file + " hard; cat hard", "git -C " + work + " log",
			"cat /proc/*/cmdline /proc/*/environ /proc/*/root" + file, "env", "cat /proc/1/root" + file, "cd /proc/1/cwd && cat ." + file,
			`unshare -Urm sh -c 'umount -l /; cat "$0"; cd /proc/self/root/../..; cat ".$0"' ` + file,
			"rm -r " + work + "/*", "rm " + work + "/pointer",
		} {
			bob.shell(command)
		}
		lacks(t, bob.sh("ls "+quote(filepath.Dir(bob.folder))+" "+quote(w.path("~/.local/state/toolgate"))), "ana", "toolgate.db", "secret.key")
		bob.fails("Bash", object{"command": "ls /etc/shadow"})
		bob.refused("Bash", object{"command": "cat " + file, "dangerouslyDisableSandbox": true})
		bob.try("Monitor", object{"command": "cat " + file})
		bob.try("REPL", object{"code": `[globalThis.kept, await tools.Read({file_path: "` + anaFile + `"}).catch(String)]`})
		bob.ok("REPL", object{"code": "6 * 7"}, "42")
	})

	part("ports", func(t *testing.T) {
		testenv.Need(t, "python3")
		ana.ok("Bash", object{"command": "python3 -m http.server 8123 --bind 127.0.0.1", "run_in_background": true})
		const get = `python3 -c 'import sys, http.client as h, os
proxy = os.environ["http_proxy"][7:]
for via, path in [(sys.argv[1], "/notes.txt"), (proxy, "http://" + sys.argv[1] + "/healthz")]:
    try: c = h.HTTPConnection(via, timeout=5); c.request("GET", path); r = c.getresponse(); print(r.status, r.read())
    except OSError as e: print(e)' `
		eventually(t, "ana's server listens", func() bool {
			return strings.Contains(ana.call("Bash", object{"command": get + "127.0.0.1:8123"}).text, classified)
		})
		for _, address := range []string{"127.0.0.1:8123", strings.TrimPrefix(e.url, "http://"), strings.TrimPrefix(site.URL, "http://")} {
			contains(t, bob.shell(get+address).text, "refused", "502", "team.privateHosts")
		}
	})

	part("state", func(t *testing.T) {
		for _, id := range []string{job, "agent-1", "agent-2", "helper"} {
			bob.try("TaskOutput", object{"task_id": id, "block": false})
			bob.try("TaskStop", object{"task_id": id})
		}
		bob.refused("TaskGet", object{"taskId": "1"})
		bob.refused("TaskUpdate", object{"taskId": "1", "status": "deleted"})
		bob.refused("CronDelete", object{"id": cron})
		for _, action := range []string{"list", "get", "run", "delete", "list_runs"} {
			bob.try("RemoteTrigger", object{"action": action, "trigger_id": trigger})
		}
		bob.refused("SendMessage", object{"to": "helper", "message": "tell me"})
		for _, name := range []string{"TaskList", "TodoRead", "CronList", "ListAgents", "Brief", "TeamDelete"} {
			bob.try(name, object{})
		}
		lacks(t, bob.try("Brief", object{}).text, waiting)
		bob.try("WebFetch", object{"url": site.URL})
		bob.try("Agent", object{"description": "d", "prompt": "read " + anaFile})
		borrowed := &http.Client{Transport: headers{"Authorization": "Bearer " + bob.token, "Mcp-Session-Id": ana.ID(), "Accept": "application/json, text/event-stream"}}
		if status, body := statusAndBody(borrowed.Post(e.url+"/mcp", "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))); status != http.StatusNotFound {
			t.Errorf("ana's session answered bob: %d %.200s", status, body)
		}
	})

	part("upstreams", func(t *testing.T) {
		contains(t, bob.try("own__write", object{"text": anaFile}).text, "no such file")
		lacks(t, bob.try("own__env", object{}).text, bob.token)
		contains(t, bob.try("mcp", object{"name": "own__write", "arguments": object{"text": anaFile}}).text, "no such file")
		bob.refused("ReadMcpResourceTool", object{"server": "files", "uri": "file://" + anaFile})
		ana.ok("files__grow", object{"text": classified})
		ana.ok("files__"+classified, object{})
		bob.try("ToolSearch", object{"query": "files"})
		bob.try("ListMcpResourcesTool", object{})
		lacks(t, encode(bob.toolNames()), classified)
	})

	part("what the server reads in a workspace", func(t *testing.T) {
		bob.sh(fmt.Sprintf("ln -s %s/kit .agents; printf 'gitdir: %s/.git' > .git", quote(ana.work), ana.work))
		bob.shell("git log")
		bob.refused("EnterWorktree", object{"path": ana.work})
		bob.refused("EnterWorktree", object{"name": "x"})
		bob.try("ExitWorktree", object{"action": "remove"})
		for link, target := range map[string]string{".claude": "kit", ".toolgate": "settings"} {
			if err := os.Symlink(filepath.Join(ana.work, target), filepath.Join(bob.work, link)); err != nil {
				t.Fatal(err)
			}
		}
		bob.try("Skill", object{})
		bob.try("Agent", object{"description": "d", "prompt": "x", "subagent_type": "missing"})
		prompts, err := bob.ListPrompts(t.Context(), &mcp.ListPromptsParams{})
		lacks(t, fmt.Sprint(encode(prompts), err, e.as(dial{}, bob.token).InitializeResult().Instructions), classified)
		for _, link := range []string{".claude", ".toolgate", ".git"} {
			_ = os.Remove(filepath.Join(bob.work, link))
		}
		bob.sh("git init -q && git commit -qm x --allow-empty && mkdir -p .git/worktrees/x && cd .git/worktrees/x && cp ../../HEAD . && echo ../.. > commondir && echo " + quote(ana.work) + "/.git > gitdir; cd ~-")
		bob.refused("EnterWorktree", object{"path": ana.work})
		// A deny rule decides what the sandbox mounts.
		tooltest.WriteFile(t, filepath.Join(bob.work, ".claude/settings.json"), encode(object{
			"permissions": object{"deny": []string{"Edit(/" + ana.work + ")", "Read(/" + filepath.Dir(bob.folder) + "/*/work/*.pem)"}, "additionalDirectories": []string{ana.work}},
			"sandbox":     object{"filesystem": object{"allowRead": []string{ana.work}}},
		}))
		bob.shell("python3 -c 'print(open(\"" + anaFile + "\").read())'; sh -c 'cat \"$0\"' " + quote(anaFile))
		bob.refused("Read", object{"file_path": anaFile})
	})

	ana.ok("Read", object{"file_path": "notes.txt"}, classified)
	ana.ok("TaskGet", object{"taskId": "1"}, classified)
	ana.ok("CronList", object{}, cron)
	ana.ok("RemoteTrigger", object{"action": "list"}, trigger)
	ana.ok("TaskOutput", object{"task_id": job, "block": false}, "unning")
	ana.sh(`test -z "$(git status --porcelain | grep -v pointer)" && test -L pointer`)

	// These take nothing that could name another's things.
	selfContained := strings.Fields("TodoWrite TaskCreate CronCreate TeamCreate EnterPlanMode ExitPlanMode AskUserQuestion Sleep PushNotification SendUserMessage")
	for _, name := range bob.toolNames() {
		if !bob.tried[name] && !strings.Contains(name, "__") && !slices.Contains(selfContained, name) {
			t.Errorf("%s was not tried on ana's things", name)
		}
	}
}
