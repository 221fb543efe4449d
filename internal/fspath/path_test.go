package fspath

import (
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
