package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Whatever exists, Resolve must find where the kernel does.
func FuzzResolve(f *testing.F) {
	root, err := filepath.EvalSymlinks(f.TempDir())
	if err == nil {
		err = os.MkdirAll(filepath.Join(root, "a", "b"), 0o755)
	}
	if err != nil {
		f.Fatal(err)
	}
	for link, target := range map[string]string{"d": "a/b", "a/u": "..", "a/b/r": root, "l": "l"} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			f.Skip(err)
		}
	}
	for _, seed := range []string{"d/..", "d/r/d/../u", "a//./b/", "l"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		name = "./" + name
		want, err := os.Stat(root + "/" + name)
		if err != nil || len(name) > 1000 {
			return
		}
		path, err := Resolve(root, "", name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.Lstat(path.Real); err != nil || !os.SameFile(got, want) {
			t.Errorf("%q resolved to %s (%v)", name, path.Real, err)
		}
	})
}

func TestAPathBeyondTheBoundaryCannotBeOpened(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	own, others := filepath.Join(root, "own"), filepath.Join(root, "others")
	err = errors.Join(os.Mkdir(own, 0o755), os.WriteFile(others, nil, 0o644), os.WriteFile(filepath.Join(own, "mine"), nil, 0o644))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(others, filepath.Join(own, "link")); err != nil {
		t.Skip(err)
	}
	boundary := &Boundary{Own: own}
	for name, opens := range map[string]bool{"mine": true, "link": false, "../others": false, "../missing": false} {
		path, _ := boundary.Resolve(own, "", name)
		file, err := path.Open(os.O_RDONLY, 0)
		if err == nil {
			file.Close()
		}
		if opens && err != nil || !opens && !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
