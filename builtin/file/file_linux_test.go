package file

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestModeAndLinksSurviveAnEdit(t *testing.T) {
	s := start(t)
	path := s.WriteFile("run.sh", "a")
	s.must(os.Chmod(path, 0o750))
	s.must(os.Symlink("run.sh", filepath.Join(s.Dir, "soft")))
	s.succeeds(s.edit("soft", "a", "b"))
	s.must(os.Link(path, filepath.Join(s.Dir, "hard")))
	s.succeeds(s.edit("hard", "b", "c"))
	for _, name := range []string{"run.sh", "soft", "hard"} {
		s.holds(name, "c")
	}
	if info, _ := os.Stat(path); info.Mode() != 0o750 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestPipesAndDevicesFailAtOnce(t *testing.T) {
	s := start(t)
	s.must(syscall.Mkfifo(filepath.Join(s.Dir, "pipe"), 0o600))
	s.fails(s.read(readInput{FilePath: "pipe"}), "not a regular file")
	s.fails(s.read(readInput{FilePath: os.DevNull}), "not a regular file")
	s.fails(s.write("pipe", "x"), "not a regular file")
	s.fails(s.edit("pipe/below", "", "x"), "not a directory")
}

func TestLinkSwappedInAfterPrepare(t *testing.T) {
	for name, input := range map[string]string{"Read": `{"file_path":"sub/f"}`, "Write": `{"file_path":"sub/g","content":"x"}`} {
		s := start(t)
		s.WriteFile("secret/f", "secret")
		plan, err := s.Prepare(t.Context(), name, []byte(input))
		s.must(err)
		s.must(os.Symlink("secret", filepath.Join(s.Dir, "sub")))
		if result, err := plan.Run(t.Context()); err == nil {
			t.Errorf("%s followed the link: %v", name, result)
		}
	}
}
