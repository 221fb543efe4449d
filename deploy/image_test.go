//go:build linux

package deploy

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

const root = ".."

// dockerIgnores reports what .dockerignore leaves out, by Docker's own matcher.
func dockerIgnores(t *testing.T) func(name string) bool {
	patterns, err := ignorefile.ReadAll(bytes.NewReader(read(t, filepath.Join(root, ".dockerignore"))))
	if err != nil {
		t.Fatal(err)
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		t.Fatal(err)
	}
	return func(name string) bool {
		ignored, err := matcher.MatchesOrParentMatches(name)
		if err != nil {
			t.Fatal(err)
		}
		return ignored
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// copyContext copies what `docker build` would send to the builder.
func copyContext(t *testing.T) string {
	ignores, context := dockerIgnores(t), t.TempDir()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && ignores(name):
			return fs.SkipDir
		case entry.Type().IsRegular() && !ignores(name):
			tooltest.WriteFile(t, filepath.Join(context, name), string(read(t, filepath.Join(root, name))))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return context
}

func runGo(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, &stderr)
	}
	return output
}

func TestTheImagesContextBuildsTheProgram(t *testing.T) {
	context := copyContext(t)
	// A missing embedded file need not fail the build, so the lists are compared.
	listFiles := []string{"list", "-deps", "-f", "{{.ImportPath}} {{.GoFiles}} {{.SFiles}} {{.EmbedFiles}}", "./cmd/toolgate", "./packaging/notices"}
	inContext := bytes.Split(runGo(t, context, listFiles...), []byte("\n"))
	for line := range bytes.SplitSeq(runGo(t, root, listFiles...), []byte("\n")) {
		if !slices.ContainsFunc(inContext, func(other []byte) bool { return bytes.Equal(line, other) }) {
			t.Errorf(".dockerignore leaves out some of %s", line)
		}
	}
	// Only CI's build cache is shared between folders, so elsewhere this would compile everything again.
	if testenv.InCI() {
		runGo(t, context, "build", "-trimpath", "-o", os.DevNull, "./cmd/toolgate")
	}
}

func TestNoLocalSettingsReachTheBuilder(t *testing.T) {
	ignores := dockerIgnores(t)
	for _, name := range []string{".env", ".git/config", ".toolgate/mcp.json", "key.pem", "gateway/.env", "deploy/compose/config/mcp.json"} {
		if !ignores(name) {
			t.Errorf("%s is in the image's context", name)
		}
	}
}
