package policy_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/sandbox/confine"
)

func TestADenyOutweighsAllowRead(t *testing.T) {
	f := newFixture(t)
	path := f.vars.Replace
	s := f.settings("deny Read(.env)", "deny Read(~/private/**)")
	files := &s.Sandbox.Filesystem
	files.DenyRead = []string{f.places.Home, path("$OUT")}
	files.AllowRead = []string{path("$WS"), path("$WS/.env"), path("$OUT"), f.places.Home + "/private/docs", f.places.Home + "/public", path("$STATE")}
	profile := f.compile(s).Profile()
	if want := []string{f.places.OutputDir, path("$WS"), f.places.Home + "/public"}; !slices.Equal(profile.Readable, want) {
		t.Errorf("readable: %q, want %q", profile.Readable, want)
	}
	if profile.Mask(path("$WS/src/.env"), false) != confine.Hidden {
		t.Error("a denied file in a readable folder is not hidden")
	}
}

func TestARequiredSandboxNamesTheRulesThatNeedMasks(t *testing.T) {
	f := newFixture(t)
	s := f.settings("deny Read(.env)", "deny Edit(.github/workflows/**)", "deny Read(~/private/**)", "deny Bash(rm *)", "ask Read(*.pem)")
	if got := f.compile(s).Profile().NeedsMasks; got != nil {
		t.Errorf("with no failIfUnavailable: %q", got)
	}
	s.Sandbox.FailIfUnavailable = true
	if got := f.compile(s).Profile().NeedsMasks; !slices.Equal(got, []string{"Read(.env)", "Edit(.github/workflows/**)"}) {
		t.Errorf("got %q", got)
	}
}

func TestACommandTakenOnTrustIsHeldToItsWord(t *testing.T) {
	f := newFixture(t)
	reader, editor := confine.Limits{Offline: true, ReadOnly: true}, confine.Limits{Offline: true}
	for _, c := range []struct {
		command, setting string
		want             confine.Limits
	}{
		{"git status | head", "mode default", reader},
		{`sort README.md > "$TMPDIR/x"`, "mode default", reader},
		{"ls; git status", "allow Bash(ls *)", reader},
		{"git diff > out.patch", "mode acceptEdits", editor},
		{"mkdir a && cp README.md a", "mode acceptEdits", editor},
		{"git status", "allow Bash(git status *)", confine.Limits{}},
		{"git status", "allow Bash", confine.Limits{}},
		{"make && git status", "allow Bash(make)", confine.Limits{}},
	} {
		req := f.request("Bash", c.command)
		req.Sandbox = wholeSandbox
		if got := f.policy(c.setting).Guard(req).Profile().Limits; got != c.want {
			t.Errorf("%s under %s: got %+v", c.command, c.setting, got)
		}
	}
}

func TestANameThatFailsTheQuickTestIsMaskedLikeAnyOther(t *testing.T) {
	f := newFixture(t)
	names := strings.Fields(`.env .ENV .env.local a.pem key.PEM x.yml config secrets main.go ab axb b é.txt café git .config .claude .CLAUDE
		worktrees .vscode .npmrc node_modules`)
	for _, pattern := range []string{
		".env", ".env*", "**/*.pem", "config/*.yml", "**/secrets/**", "config/*", "a?b", "a**b", "*.{pem,yml}", "{config/b,ab}", "[a-c]", "caf?", "*é*", "**/config/**/b",
	} {
		profile := f.compile(f.settings("deny Read("+pattern+")", "deny Edit(**/x.yml)")).Profile()
		for _, top := range append(names, "") {
			for _, inner := range append(names, "") {
				dir := filepath.Join(f.vars.Replace("$WS"), top, inner)
				usual := profile.Mask(dir+"/\x00", false)
				for _, name := range names {
					if !profile.MayMask(name) && profile.Mask(dir+"/"+name, false) > usual {
						t.Errorf("under %s, the test fails %s in %s", pattern, name, dir)
					}
				}
			}
		}
	}
	if f.compile(f.settings("deny Read(**/*.pem)")).Profile().MayMask("main.go") {
		t.Error("the test passes every name")
	}
}
