package gitrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// repositories makes main, with a linked worktree beside it and a submodule in it, and returns their parent.
func repositories(t *testing.T) string {
	testenv.Need(t, "git")
	root := tooltest.TempDir(t)
	script := exec.Command("sh", "-ec", `
		git() { command git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always "$@"; }
		for name in main library; do git init -q $name; git -C $name commit -q --allow-empty -m start; done
		cd main
		git worktree add -q ../linked
		git submodule add -q ../library sub
		mkdir -p deep/er`)
	script.Dir = root
	script.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root}
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return root
}

func TestFindAndLocateAgree(t *testing.T) {
	root := repositories(t)
	at := func(name string) string { return filepath.Join(root, name) }
	for dir, want := range map[string]Repository{
		"main/deep/er": {at("main"), at("main/.git"), at("main/.git")},
		"linked":       {at("linked"), at("main/.git/worktrees/linked"), at("main/.git")},
		"main/sub":     {at("main/sub"), at("main/.git/modules/sub"), at("main/.git/modules/sub")},
	} {
		if got, ok := Find(at(dir)); !ok || got != want {
			t.Errorf("Find(%s) = %+v, %v", dir, got, ok)
		}
		got := Locate(want.Top, readText)
		if realPath("", got.GitDir) != want.GitDir || realPath("", got.CommonDir) != want.CommonDir {
			t.Errorf("Locate(%s) = %+v", dir, got)
		}
	}
}

func TestFindRefusesAGitFolderThatDoesNotPointBack(t *testing.T) {
	root := repositories(t)
	for _, target := range []string{"../main/.git", "../main/.git/worktrees/linked", "../main/.git/modules/sub", "/", ""} {
		tooltest.WriteFile(t, filepath.Join(root, "stranger", ".git"), "gitdir: "+target+"\n")
		if repo, ok := Find(filepath.Join(root, "stranger")); ok {
			t.Errorf("a pointer to %q gave %+v", target, repo)
		}
	}
}
