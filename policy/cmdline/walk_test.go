package cmdline_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/policy/cmdline"
)

// Whatever its filters, each file that a real search reads is one that the walk visits.
func TestWalksAgainstRealSearches(t *testing.T) {
	dir := t.TempDir()
	// Each file holds its own name, so the output says what was read.
	for name := range strings.FieldsSeq("a.go b.md C.PEM .env .shown sub/d.go sub/.env sub/e.pem sub/deep/f.go .hid/g.go h.go/i.txt") {
		write(t, filepath.Join(dir, name), "in "+name+"\n")
	}
	write(t, filepath.Join(dir, ".ignore"), "!.sh[o]wn\n")
	for program, c := range map[string]struct{ start, pieces, end string }{
		"grep": {"grep -rh ^in", "--include='*.go' --include=.env --inc='*.md' --exclude='*.go' --exclude='.e*' --exclude='[!a]*' --exclude-dir=sub --exclude-dir='[!s]*' --exclude-dir=deep/", ""},
		"rg":   {"rg -I ^in", "-g'*.go' -g'!*.go' -g'!sub' -g'!deep/' -gsub -g'sub/**' -g'*.{md,pem}' -g'!**/.env' --iglob='*.pem' -g'!sub/*.go' -tgo -tmd -Tgo --hidden", " ."},
		"find": {"find . -true", `-name¦'*.go' -iname¦'*.pem' -name¦sub -o¦-true -o¦-name¦.env !¦-name¦'*.go' -prune \(¦-name¦'*.md'¦-o¦-name¦'.e*'¦\) !¦\(¦-name¦a.go¦\) ,¦-true \(¦-true¦-name¦b.md¦\)`, " -exec cat {} + -exec touch {} +"},
	} {
		t.Run(program, func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("the options are those of Linux's tools")
			}
			testenv.Need(t, program)
			random, pieces, read := rand.New(rand.NewPCG(*seed, 0)), strings.Fields(c.pieces), 0
			for range *scripts {
				script := c.start
				for range random.IntN(5) {
					script += " " + strings.ReplaceAll(pieces[random.IntN(len(pieces))], "¦", " ")
				}
				script += c.end
				visited := map[string]bool{}
				for _, e := range cmdline.Analyze(script, dir, nil, nil) {
					if e.Tree {
						cmdline.Walk(&e, func(name string) bool { visited[name] = true; return true })
					}
				}
				cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
				cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
				out, _ := cmd.Output() // finding nothing is a failure too
				for line := range strings.Lines(string(out)) {
					if name, ok := strings.CutPrefix(strings.TrimSpace(line), "in "); ok {
						read++
						if !visited[filepath.Join(dir, name)] {
							t.Errorf("%s read %s, which the walk left out", script, name)
						}
					}
				}
			}
			if read < *scripts {
				t.Error("too few files were read for the test to mean much")
			}
		})
	}
}
