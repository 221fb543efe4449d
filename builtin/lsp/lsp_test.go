//go:build linux

package lsp

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/builtin/file"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	sandbox.Main()
	if behaviour := os.Getenv(fakeVariable); behaviour != "" {
		runFake(behaviour)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

type project struct {
	*tooltest.Session
	t      *testing.T
	lsp    *LSP
	config *config.Config
}

// newProject skips the test unless program is installed.
func newProject(t *testing.T, program string, files map[string]string) *project {
	testenv.Need(t, program)
	p := &project{t: t, config: &config.Config{OwnEnv: map[string]string{"PATH": os.Getenv("PATH")}}}
	p.lsp = New(func() *config.Config { return p.config })
	p.Session = tooltest.New(t, append(p.lsp.Tools(), file.New(file.Options{Observe: p.lsp.Observe}).Tools()...)...)
	t.Cleanup(p.lsp.Close)
	for name, content := range files {
		p.WriteFile(name, content)
	}
	return p
}

// says checks a result for each of wants, or for its absence where one starts with "!".
func (p *project) says(result *tool.Result, wants ...string) {
	p.t.Helper()
	for _, want := range wants {
		if text, absent := strings.CutPrefix(want, "!"); strings.Contains(result.String(), text) == absent {
			p.t.Errorf("want %q in:\n%s", want, result)
		}
	}
}

func (p *project) ask(in input, wants ...string) {
	p.t.Helper()
	p.says(p.Run("LSP", string(tool.JSON(in))), wants...)
}

func (p *project) named(operation, path, symbol string, wants ...string) {
	p.t.Helper()
	p.ask(input{Operation: operation, FilePath: path, Symbol: symbol}, wants...)
}

func (p *project) edit(path, old, text string, wants ...string) {
	p.t.Helper()
	p.says(p.Run("Edit", string(tool.JSON(map[string]string{"file_path": path, "old_string": old, "new_string": text}))), wants...)
}

func (p *project) remove(name string) {
	if err := os.RemoveAll(filepath.Join(p.Dir, name)); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) slot() *slot {
	for _, s := range p.lsp.pool.slots {
		return s
	}
	return nil
}

func goProject(t *testing.T) *project {
	return newProject(t, "gopls", map[string]string{
		"go.mod": "module shapes\n\ngo 1.22\n",
		"shape.go": "package shapes\n\ntype Shape interface{ Area() int }\n\ntype Square struct{}\n\n" +
			"func (Square) Area() int { return Größe(2) }\n\n// Größe doubles.\nfunc Größe(n int) int { return 2 * n }\n",
		"use é.go": "\uFEFFpackage shapes\r\n\r\n// Use calls Größe.\r\nfunc Use() int { _ = \"😀😀😀é\"; return Größe(1) }\r\n",
	})
}

func TestGoOperations(t *testing.T) {
	p := goProject(t)
	p.ask(input{Operation: "goToDefinition", FilePath: "use é.go", Line: 4, Character: 37}, "shape.go:10:6: func Größe")
	p.ask(input{Operation: "goToDefinition", FilePath: "use é.go", Line: 4, Symbol: "Größe"}, "shape.go:10:6")
	p.named("findReferences", "shape.go", "Größe", "use é.go:4:37: func Use()", "shape.go:7:35")
	p.named("hover", "use é.go", "Größe", "func Größe(n int) int", "Größe doubles.")
	p.named("hover", "use é.go", "Square.Area", "func (Square) Area() int")
	p.named("goToImplementation", "shape.go", "Shape", "shape.go:5:6")
	p.named("documentSymbol", "shape.go", "", "3:6 interface Shape\n  3:23 method Area\n5:6 struct Square")
	p.ask(input{Operation: "workspaceSymbol", FilePath: "shape.go", Query: "Use"}, "use é.go:4:6 (function Use)")
	p.named("prepareCallHierarchy", "shape.go", "Größe", "(function Größe)")
	p.named("incomingCalls", "shape.go", "Größe", "use é.go:4:37 (in function Use)")
	p.named("outgoingCalls", "use é.go", "Use", "shape.go:10:6 (function Größe)")
	p.named("diagnostics", "shape.go", "", "No errors")

	p.named("hover", "shape.go", "Area", "2 symbols have that name", "shape.go:7:15")
	p.named("hover", "shape.go", "Missing", "no symbol")
	p.named("hover", "shape.go", "", "needs symbol")
	p.named("hover", "gone.go", "x", "no such file")
	p.named("hover", "go.mod", "x", `no language server handles ".mod"`)
	p.ask(input{Operation: "hover", FilePath: "shape.go", Line: 99, Character: 1}, "past the end")
	p.ask(input{Operation: "hover", FilePath: "shape.go", Line: 1, Character: 99}, "only 14 characters")
}

func TestGoSeesEveryChange(t *testing.T) {
	p := goProject(t)
	p.edit("shape.go", "2 * n", "old * n", "!errors")
	p.named("diagnostics", "shape.go", "", "shape.go:10:32: error: undefined: old")
	p.edit("use é.go", "Größe(1)", "Größe(one)", "New errors", "use é.go:4:43: error: undefined: one", "!undefined: old")
	p.edit("use é.go", "Größe(one)", "Größe(1)", "!errors")
	p.edit("shape.go", "// Größe", "\n\n// Größe", "!errors")
	p.edit("shape.go", "(n int)", "(n, m int)", "use é.go:4:44: error: not enough arguments")
	p.says(p.Run("Write", `{"file_path":"new.go","content":"package shapes\nvar X int = \"\"\n"}`), "new.go:2:13: error")

	p.WriteFile("sub/more.go", "package sub\n\nimport \"shapes\"\n\nvar _ shapes.Square\n")
	p.named("findReferences", "shape.go", "Square", "sub/more.go:5:14")
	p.WriteFile("sub/more.go", "package sub\n\nimport \"shapes\"\n\n\nvar _ shapes.Square\n")
	p.named("findReferences", "shape.go", "Square", "sub/more.go:6:14")
	p.remove("sub")
	p.remove("new.go")
	p.named("findReferences", "shape.go", "Square", "shape.go:5:6", "!more.go")
}

func TestHiddenFilesNeverShow(t *testing.T) {
	p := goProject(t)
	p.Guard.Denied = []string{p.WriteFile("secret.go", "package shapes\n\nconst Key = \"hunter2\"\n\nfunc Covert() int { return Größe(3) }\n")}
	p.WriteFile("open.go", "package shapes\n\nvar _ = Key\nvar _ = Covert()\n")
	p.named("findReferences", "shape.go", "Größe", "use é.go", "left out", "!secret.go", "!Covert")
	p.named("incomingCalls", "shape.go", "Größe", "use é.go", "!secret.go", "!Covert")
	p.named("outgoingCalls", "open.go", "Covert", "left out", "!Größe")
	p.named("workspaceSymbol", "shape.go", "Covert", "found nothing")
	p.named("hover", "open.go", "Key", "rules hide", "!hunter2")
}

func TestRestartAndIdle(t *testing.T) {
	p := goProject(t)
	p.named("hover", "shape.go", "Größe", "doubles")
	first := p.slot().server
	first.launcher.Close()
	p.named("hover", "shape.go", "Größe", "doubles")
	second := p.slot().server
	p.Guard.Sandbox = &confine.Profile{}
	p.named("hover", "shape.go", "Größe", "doubles")
	third := p.slot().server
	if second == first || third == second {
		t.Error("the server was not replaced after its death, or after the rules changed")
	}
	p.slot().idleTimer.Reset(0)
	<-third.conn.DisconnectNotify()
	p.named("hover", "shape.go", "Größe", "doubles")
}

func TestTypeScript(t *testing.T) {
	p := newProject(t, typeScript, map[string]string{
		"tsconfig.json": `{"compilerOptions":{"strict":true,"lib":["es5"]}}`,
		"lib.ts":        "export interface Shape { area(): number }\nexport class Square implements Shape { area() { return größe(2) } }\n/** Doubles. */\nexport function größe(n: number) { return 2 * n }\n",
		"use.ts":        "import { größe } from './lib'\nexport function use() { return '😀😀😀é' + größe(1) }\n",
		// A project's own TypeScript is code that nobody has agreed to run.
		"node_modules/typescript/package.json":    `{"version":"5.9.0"}`,
		"node_modules/typescript/lib/tsserver.js": "process.exit(1)",
	})
	p.ask(input{Operation: "goToDefinition", FilePath: "use.ts", Line: 2, Character: 41}, "lib.ts:4:17")
	p.named("findReferences", "lib.ts", "größe", "use.ts:2:41")
	p.named("hover", "use.ts", "größe", "Doubles.")
	p.named("hover", "use.ts", "Square.area", "Square.area(): number")
	p.named("goToImplementation", "lib.ts", "Shape", "lib.ts:2:14")
	p.named("incomingCalls", "lib.ts", "größe", "use.ts:2:41 (in function use)")
	p.named("outgoingCalls", "use.ts", "use", "lib.ts:4:17")
	p.named("workspaceSymbol", "use.ts", "Squ", "(class Square)")
	p.named("diagnostics", "use.ts", "", "No errors")
	p.edit("lib.ts", "n: number", "n: number, m: number", "use.ts:2:41: error: Expected 2 arguments")

	p.WriteFile("sub/more.ts", "import { Square } from '../lib'\nnew Square()\n")
	p.named("findReferences", "lib.ts", "Square", "sub/more.ts:2:5")
	p.WriteFile("sub/more.ts", "import { Square } from '../lib'\n\nnew Square()\n")
	p.named("findReferences", "lib.ts", "Square", "sub/more.ts:3:5")
	p.remove("sub")
	p.named("findReferences", "lib.ts", "Square", "lib.ts:2:14", "!more.ts")
}

func TestPyright(t *testing.T) {
	p := newProject(t, "pyright-langserver", map[string]string{
		"lib.py": "def double(n: int) -> int:\n    return 2 * n\n",
		"use.py": "from lib import double\n\nprint('😀é', double(1))\n",
	})
	p.named("findReferences", "lib.py", "double", "use.py:3:13")
	p.named("diagnostics", "use.py", "", "No errors")
	p.edit("lib.py", "n: int", "n: int, m: int", "use.py:3:13: error")
}

func TestClangd(t *testing.T) {
	p := newProject(t, "clangd", map[string]string{
		"lib.h": "int twice(int n);\n",
		"use.c": "#include \"lib.h\"\nint use(void) { /* 😀é */ return twice(1); }\n",
	})
	p.named("goToDefinition", "use.c", "twice", "lib.h:1:5")
	p.named("diagnostics", "use.c", "", "No errors")
	p.edit("lib.h", "int n", "int n, int m", "use.c:2:40: error: Too few arguments")
}

func TestOddNamesAndLineEnds(t *testing.T) {
	const dir = "a b#c%41+d@é&(e)/"
	for _, c := range []struct{ program, file, text, want string }{
		{gopls, "x y.go", "package x // \r\nvar one = /* \r */ 1\r\nvar two = one + nil\n", ":3:11: var two"},
		{typeScript, "x y.ts", "export {}\rconst one = 1\r\nconst two = one + missing\r", ":3:13: const two"},
		{"pyright-langserver", "x y.py", "#\rone = 1\r\ntwo = one + missing\r", ":3:7: two"},
		{"clangd", "x y.c", "//\renum { one };\r\nint two = one + missing;\r", ":3:11: int two"},
	} {
		t.Run(c.program, func(t *testing.T) {
			p := newProject(t, c.program, map[string]string{dir + c.file: c.text, dir + "go.mod": "module x\n"})
			p.named("findReferences", dir+c.file, "one", dir+c.file+c.want)
			p.named("diagnostics", dir+c.file, "", dir+c.file+":3:")
		})
	}
}

func TestServersFromSettings(t *testing.T) {
	p := newProject(t, "sh", map[string]string{"a.go": "", "a.zig": ""})
	p.config.OwnEnv["PATH"] = p.Dir
	if why := p.lsp.Tools()[0].Unavailable; !strings.Contains(why, "gopls") {
		t.Errorf("with no server: %q", why)
	}
	p.named("diagnostics", "a.go", "", "gopls is not on PATH")
	p.config.LanguageServers = map[string]config.LanguageServer{
		"zls":   {Command: "sh", Args: []string{"-c", `echo "$WHY" >&2`}, Env: map[string]string{"WHY": "no licence"}, ExtensionToLanguage: map[string]string{".zig": "zig"}},
		"gopls": {Command: "other-gopls"},
	}
	if why := p.lsp.Tools()[0].Unavailable; why != "" {
		t.Errorf("with servers in the settings: %q", why)
	}
	p.named("diagnostics", "a.zig", "", "zls stopped unexpectedly", "no licence")
	p.named("diagnostics", "a.go", "", "could not start", "other-gopls")
}

func TestFoundServerCannotChangeTheProject(t *testing.T) {
	if why := sandbox.Level().Why; why != "" {
		t.Skip(why)
	}
	p := newProject(t, "sh", map[string]string{"a.rs": ""})
	if err := os.Chmod(p.WriteFile("bin/rust-analyzer", "#!/bin/sh\necho made > made.txt\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	p.config.OwnEnv["PATH"] = filepath.Join(p.Dir, "bin")
	p.Template.Env = p.Template.Env.With("PATH=" + p.config.OwnEnv["PATH"])
	p.Guard.Sandbox.Enabled = true
	p.named("diagnostics", "a.rs", "", "stopped unexpectedly", "Read-only file system")
}

func TestRust(t *testing.T) {
	if err := exec.Command(rustAnalyzer, "--version").Run(); err != nil {
		testenv.Missing(t, "rust-analyzer does not run: %v", err) // rustup leaves a stand-in on PATH when the server is not installed
	}
	p := newProject(t, "cargo", map[string]string{
		"Cargo.toml": "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/lib.rs": "#![no_std]\npub fn twice(n: i32) -> i32 { 2 * n }\npub fn four() -> i32 { /* 😀é */ twice(2) }\n",
	})
	p.Guard.Sandbox.Enabled = true
	p.Template.Env = p.Template.Env.With("RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup")))
	p.named("findReferences", "src/lib.rs", "twice", "src/lib.rs:3:33")
	p.named("diagnostics", "src/lib.rs", "", "No errors")
	p.edit("src/lib.rs", "twice(2)", "twice()", "error: expected 1 argument")
}
