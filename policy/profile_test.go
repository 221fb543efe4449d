package policy_test

import (
	"slices"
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
