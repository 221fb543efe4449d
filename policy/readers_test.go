package policy_test

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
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
	f.git("init", "-b", "main")
	f.expect([]string{"deny Read(.env)", "deny Bash(git push * main)"},
		"allow git log origin/$(git branch --show-current)..HEAD --oneline",
		`allow git diff "origin/$(git rev-parse --abbrev-ref HEAD)"`,
		`allow cd "$(git rev-parse --show-toplevel)" && ls`,
		`deny git push origin "$(git branch --show-current)"`,
	)
}

// A name from a pipe can be any file, or an option that runs a program. It goes unasked only under the limits that make that harmless.
func TestNamesFromAPipeAreHeldByTheSandbox(t *testing.T) {
	f := newFixture(t)
	reading := confine.Limits{Offline: true, ReadOnly: true, ReadsInside: true}
	editing := confine.Limits{Offline: true, ReadsInside: true}
	for _, c := range []struct {
		command, setting string
		want             policy.Verdict
		limits           confine.Limits
	}{
		{"git ls-files | xargs wc -l", "", policy.Allow, reading},
		{"git ls-files -z | xargs -0 rg TODO", "", policy.Allow, reading},
		{"find . -name '*.go' | xargs sed -n 1p | sort", "", policy.Allow, reading},
		{"find . -name '*.go' -exec sha256sum {} +", "", policy.Allow, reading},
		{"find src -exec git log -1 {} +", "", policy.Allow, reading},
		{"git ls-files | xargs sort", "mode plan", policy.Allow, reading},
		{"grep -rl old . | xargs sed -i s/old/new/", "mode acceptEdits", policy.Allow, editing},
		{"find src -name '*.go' | xargs -I{} cp {} hooks/", "mode acceptEdits", policy.Allow, editing},
		{"git ls-files | xargs sort > out", "allow Edit(./out)", policy.Ask, confine.Limits{}},
		{"git ls-files | xargs sort; make", "allow Bash(make)", policy.Ask, confine.Limits{}},
		{"git ls-files | xargs sort $OUT/notes.txt", "", policy.Ask, confine.Limits{}},
		{"git ls-files | xargs sort -o out", "mode acceptEdits", policy.Ask, confine.Limits{}},
		{"git ls-files | xargs git branch", "", policy.Ask, confine.Limits{}},
		{"git ls-files | xargs sed -n '1e id'", "", policy.Ask, confine.Limits{}},
		{"git ls-files | xargs cat", "ask Read(*.pem)", policy.Ask, reading},
	} {
		p := f.policy("deny Read(.env)", cmp.Or(c.setting, "mode default"))
		req := f.request("Bash", c.command)
		req.Sandbox = wholeSandbox
		f.check(c.command+" (not watched)", p, req, []string{"ask", "deny"})
		req.Sandbox = watchedSandbox
		f.check(c.command, p, req, []string{string(c.want)})
		if got := p.Guard(req).Profile().Limits; got != c.limits {
			t.Errorf("%s has the limits %+v, want %+v", c.command, got, c.limits)
		}
	}
}

func TestLinksToFolders(t *testing.T) {
	f := newFixture(t)
	must(t, os.Symlink("../hooks", f.places.Workspace+"/src/there"))
	must(t, os.Symlink("../src", f.places.Workspace+"/hooks/back"))
	f.expect([]string{"deny Read(*.pem)"}, "allow grep -R x src")
	must(t, os.Symlink("../secrets", f.places.Workspace+"/hooks/keys"))
	f.expect([]string{"deny Read(*.pem)"}, "ask grep -R x src", "allow grep -r x src")
}
