package policy_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

func (f *fixture) expect(rules []string, cases ...string) {
	f.Helper()
	p := f.policy(rules...)
	for _, line := range cases {
		want, command, _ := strings.Cut(line, " ")
		f.check(line, p, f.request("Bash", command), []string{want})
	}
}

func (f *fixture) git(args ...string) {
	f.Helper()
	testenv.Need(f, "git")
	cmd := exec.CommandContext(f.Context(), "git", args...)
	cmd.Dir, cmd.Env = f.places.Workspace, []string{"HOME=" + f.places.Home, "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("git %v: %v: %s", args, err, out)
	}
}

func TestWhatGitPrints(t *testing.T) {
	f := newFixture(t)
	rules := []string{"deny Read(.env)", "deny Read(*.pem)", "deny Bash(git push * main)", "allow Bash(git add *)"}
	f.git("init", "-b", "main")
	f.git("add", "src", "README.md")
	f.git("add", "--intent-to-add", "package.json")
	f.expect(rules,
		"allow git ls-files | xargs wc -l",
		"allow git ls-files src | xargs wc -l | sort -rn | head",
		"allow git ls-files -z -- '*.go' '*.md' | xargs -0 grep -n TODO",
		"allow git ls-files | grep -v test | xargs -I{} head -1 {}",
		`allow for f in $(git ls-files '*.go'); do head -1 "$f"; done`,
		`allow cd src && git ls-files | while read -r f; do wc -l "$f"; done`,
		"allow git log origin/$(git branch --show-current)..HEAD --oneline",
		`allow git diff "origin/$(git rev-parse --abbrev-ref HEAD)"`,
		`allow cd "$(git rev-parse --show-toplevel)" && ls`,
		`deny git push origin "$(git branch --show-current)"`,
		"ask git ls-files --others | xargs cat",
		"ask git add -f . && git ls-files | xargs cat",
		"ask git ls-files | xargs git",
		`ask git ls-files | while read f; do cd secrets; cat "$f"; done`,
	)
	f.git("add", "secrets")
	f.expect(rules, "ask git ls-files | xargs cat", "ask git ls-files '*.pem' | xargs cat", "allow git ls-files '*.go' | xargs cat")
	f.git("rm", "--cached", "-r", "secrets")
	f.git("add", "link-to-env")
	f.expect(rules, "ask git ls-files | xargs cat")
	for _, form := range []string{"--split-index", "--index-version=4"} {
		f.git("update-index", form)
		f.expect(rules, "ask git ls-files | xargs cat")
	}
}

func TestNamesThatComeApart(t *testing.T) {
	rules := []string{"deny Read(.env)"}
	f := newFixture(t)
	must(t, os.WriteFile(f.places.Workspace+"/src/a .env b.go", nil, 0o600))
	f.expect(rules,
		"ask find src | xargs cat",
		"ask cat $(find src -name '*.go')",
		"ask find src | while read f; do cat $f; done",
		`allow find src | while read f; do cat "$f"; done`,
		"allow find src -print0 | xargs -0 cat",
		"allow find src -exec cat {} +",
	)
	f = newFixture(t)
	must(t, os.WriteFile(f.places.Workspace+"/--files0-from=x.go", nil, 0o600))
	f.expect(rules, "ask rg --files -g '*.go' | xargs wc", "allow find . -name '*.go' | xargs wc")
}

func TestLinksToFolders(t *testing.T) {
	f := newFixture(t)
	must(t, os.Symlink("../hooks", f.places.Workspace+"/src/there"))
	must(t, os.Symlink("../src", f.places.Workspace+"/hooks/back"))
	f.expect([]string{"deny Read(*.pem)"}, "allow grep -R x src")
	must(t, os.Symlink("../secrets", f.places.Workspace+"/hooks/keys"))
	f.expect([]string{"deny Read(*.pem)"}, "ask grep -R x src", "allow grep -r x src")
}
