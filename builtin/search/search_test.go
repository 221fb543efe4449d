package search

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/internal/watch"
	"github.com/toolgate/toolgate/share"
	"github.com/toolgate/toolgate/tool/tooltest"
)

type session struct {
	*tooltest.Session
	t      testing.TB
	search *Search
	shared *sharedHere
}

// sharedHere runs in the test's process what the shared process would.
type sharedHere struct {
	indexes index.Pool
	quota   *watch.Quota
	serving sync.WaitGroup
}

func (h *sharedHere) start(listener *net.UnixListener, key string) error {
	h.serving.Go(func() { share.Serve(listener, key, serviceOf(&h.indexes), h.quota) })
	return nil
}

func start(t testing.TB, indexMB int, files map[string]string) session {
	shared, stateDir := &sharedHere{quota: &watch.Quota{}}, t.TempDir()
	t.Cleanup(shared.serving.Wait)
	search := New(Options{IndexMemoryMB: func() int { return indexMB }, Shared: share.Dialer{StateDir: stateDir, Start: shared.start}})
	t.Cleanup(search.Close)
	s := session{tooltest.New(t, search.Tools()...), t, search, shared}
	for name, content := range files {
		s.WriteFile(name, content)
	}
	return s
}

func (s session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s session) link(target, name string) {
	s.t.Helper()
	if err := os.Symlink(target, filepath.Join(s.Dir, name)); err != nil {
		s.t.Skip(err)
	}
}

// gives checks a whole result, or with a leading ~ a part of it.
func (s session) gives(name, input, want string) {
	s.t.Helper()
	got := filepath.ToSlash(s.Run(name, input).String())
	if part, ok := strings.CutPrefix(want, "~"); got != want && (!ok || !strings.Contains(got, part)) {
		s.t.Errorf("%s %s\n got %.600q\nwant %q", name, input, got, want)
	}
}

func TestGlob(t *testing.T) {
	s := start(t, 0, map[string]string{".git/HEAD": "", ".gitignore": "dist"})
	for i, name := range []string{"src/a.go", "src/deep/b.go", "top.go", ".github/ci.yml", "dist/out.js", "secret/key.go"} {
		s.must(os.Chtimes(s.WriteFile(name, ""), time.Time{}, time.Unix(int64(1e9-i), 0)))
	}
	s.link("src/deep", "linked")
	s.link("../secret", "src/shortcut")
	s.link(".", "src/loop")
	s.Guard.Denied = []string{filepath.Join(s.Dir, "secret")}
	for pattern, want := range map[string]string{
		"*.go":                 "src/a.go\nsrc/deep/b.go\ntop.go",
		"./*.go":               "top.go",
		".github/**":           ".github/ci.yml",
		"src/**/*.go":          "src/a.go\nsrc/deep/b.go",
		"{src,src/deep}/**/b*": "src/deep/b.go",
		s.Dir + "/src/*.go":    "src/a.go",
		"*.js":                 "dist/out.js",
		"linked/*.go":          "linked/b.go",
		"**/linked/*.go":       "linked/b.go",
		"*/shortcut/*":         "No files found.",
		"**/loop/a.go":         "src/loop/a.go",
		"HEAD":                 "No files found.",
		".git/*":               ".git/HEAD",
		"missing/*":            "No files found.",
		"[a":                   "~invalid glob",
	} {
		s.gives("Glob", fmt.Sprintf(`{"pattern":%q}`, filepath.ToSlash(pattern)), want)
	}
	s.gives("Glob", `{"pattern":"*.go","path":"src/deep"}`, "src/deep/b.go")
	s.gives("Glob", `{"pattern":"*","path":"missing"}`, "~does not exist")
	s.gives("Glob", `{"pattern":"a\u0000"}`, "~NUL")
}

func TestGlobDeclaresWhereThePatternLeads(t *testing.T) {
	s, outside := start(t, 0, nil), tooltest.TempDir(t)
	s.link(outside, "shortcut")
	plan, err := s.Prepare(t.Context(), "Glob", []byte(`{"pattern":"{shortcut,..}/*"}`))
	s.must(err)
	if len(plan.Effects) != 2 || plan.Effects[0].Path.Real != outside || plan.Effects[1].Path.Real != filepath.Dir(s.Dir) {
		t.Errorf("declared %v", plan.Effects)
	}
}

func TestGlobKeepsTheNewest(t *testing.T) {
	s := start(t, 0, nil)
	for i := range 120 {
		s.must(os.Chtimes(s.WriteFile(fmt.Sprintf("f%03d", i), ""), time.Time{}, time.Unix(int64(1e9+i), 0)))
	}
	s.gives("Glob", `{"pattern":"*"}`, "~f021\nf020\n[These are the 100 newest")
}

func TestGrep(t *testing.T) {
	s := start(t, 0, map[string]string{
		".git/config": "needle", ".gitignore": "build/\ncache/*\n*.log\n",
		".hidden/a.txt": "needle\n", "build/b.txt": "needle built\n", "cache/c.txt": "needle\n", "run.log": "needle\n",
		"src/a.go": "one\nneedle --flag\nthree\nneedle\n", "src/sub/b.go": "needle\r\nend\r\n",
		"data.bin": "\x00needle blob", ".env": "needle secret", "vault/key": "needle secret",
		"wide.txt": strings.Repeat("x", 3<<20) + "inside" + strings.Repeat("y", 1000) + "\nafter\n",
	})
	s.Guard.Denied = []string{filepath.Join(s.Dir, ".env"), filepath.Join(s.Dir, "vault")}
	const all = ".hidden/a.txt\nsrc/a.go\nsrc/sub/b.go"
	for input, want := range map[string]string{
		`"needle"`:                  all,
		`"needle","glob":"*.*"`:     all,
		`"secret"`:                  "~No matches",
		`"built"`:                   "~Ignored files",
		`"blob"`:                    "~Binary files",
		`"needle","path":".hidden"`: ".hidden/a.txt",
		`"needle","path":"build"`:   "build/b.txt",
		`"needle","path":"cache"`:   "cache/c.txt",
		`"needle","path":"run.log"`: "run.log",
		`"needle","path":"src","glob":"sub/*.go"`:            "src/sub/b.go",
		`"needle","glob":"*.{go,md},*.txt !sub"`:             ".hidden/a.txt\nsrc/a.go",
		`"needle","type":"go","glob":"b*"`:                   "src/sub/b.go",
		`"--flag"`:                                           "src/a.go",
		`"needle","head_limit":1,"offset":1`:                 "~src/a.go\n[More follow. Continue with offset=2",
		`"needle","offset":9`:                                "~past the end",
		`"needle","output_mode":"count","head_limit":1`:      "~[Total: matches 4, files 3.]",
		`"^end$","output_mode":"content"`:                    "src/sub/b.go:2:end",
		`"needle\\nend","multiline":true`:                    "src/sub/b.go",
		`"inside","output_mode":"content"`:                   "~xxinsideyy",
		`"inside","output_mode":"content","-n":false`:        "~y [cut from a line of 3146734 bytes",
		`"after","output_mode":"content"`:                    "wide.txt:2:after",
		`"needle","output_mode":"content","path":"data.bin"`: "data.bin: binary file matches",
		`"("`:                  "~invalid pattern",
		`"a","glob":"{"`:       "~invalid glob",
		`"a","type":"nope"`:    "~not a file type",
		`"a","path":"missing"`: "~does not exist",
	} {
		s.gives("Grep", `{"pattern":`+input+"}", want)
	}
	const response = `{"mode":"files_with_matches","numFiles":1,"filenames":["run.log"]}`
	if got := s.Run("Grep", `{"pattern":"needle","path":"run.log"}`).Response(); string(got) != response {
		t.Errorf("hooks get %s", got)
	}
}

func TestContextBeforeAMatchIsLimited(t *testing.T) {
	s := start(t, 0, map[string]string{"a": "x\ny\n"})
	s.gives("Grep", `{"pattern":"y","output_mode":"content","-B":10000,"-A":99999999}`, "a-1-x\na:2:y")
	s.gives("Grep", `{"pattern":"y","output_mode":"content","-C":10001}`, "~at most 10000 lines")
}

func TestIgnoreLinesThatMatchNothing(t *testing.T) {
	for _, line := range []string{"s//a", "s/./a", "./s", "s/.", "s//", "//s", "/", "/."} {
		start(t, 0, map[string]string{".ignore": line, "s/a": "zebra"}).gives("Grep", `{"pattern":"zebra"}`, "s/a")
	}
}
