// Package wiretest plays transcripts of MCP traffic, kept as txtar archives.
//
// In an archive's file "transcript", each line that is not indented is a step: a verb and its argument. The indented
// lines after it are all that the step must cause. Lines that start with # are comments. go test -update rewrites
// the indented lines; read the difference before you keep it.
package wiretest

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/tools/txtar"
)

var update = flag.Bool("update", false, "rewrite what the transcripts expect")

const indent = "    "

// Player does one step, waits until everything has come to rest, and returns what happened.
type Player func(verb, argument string) (lines []string)

// Run plays each archive that matches pattern, in a synctest bubble. start is given the archive's files by name.
func Run(t *testing.T, pattern string, start func(t *testing.T, files map[string]string) Player) {
	paths, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	if len(paths) == 0 {
		t.Fatalf("no transcript matches %s", pattern)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runArchive(t, path, start) })
		})
	}
}

func runArchive(t *testing.T, path string, start func(*testing.T, map[string]string) Player) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(archive.Files, func(file txtar.File) bool { return file.Name == "transcript" })
	if at < 0 {
		t.Fatalf(`%s has no file "transcript"`, path)
	}
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = strings.ReplaceAll(string(file.Data), "\r\n", "\n")
	}
	want := files["transcript"]
	got := play(want, start(t, files))
	if got == want {
		return
	}
	if !*update {
		t.Fatal(udiff.Unified(path, "what happened", want, got))
	}
	archive.Files[at].Data = []byte(got)
	if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
		t.Fatal(err)
	}
}

// play returns the transcript with what each step did cause in the place of what it should.
func play(transcript string, player Player) string {
	var out strings.Builder
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, indent) {
			continue
		}
		out.WriteString(line)
		verb, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
		if verb == "" || strings.HasPrefix(verb, "#") {
			continue
		}
		for _, caused := range player(verb, argument) {
			out.WriteString(indent + caused + "\n")
		}
	}
	return out.String()
}
