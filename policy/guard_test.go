package policy_test

import (
	"slices"
	"testing"

	"github.com/toolgate/toolgate/sandbox/confine"
)

func TestGuardHidesAndChecks(t *testing.T) {
	f := newFixture(t)
	p := f.policy("deny Read(.env)", "ask Read(secrets/**)", "deny WebFetch(domain:bad.com)", "allow WebFetch(domain:good.com)")
	guard := p.Guard(f.request("Grep", "."))
	for name, want := range map[string]bool{"$WS/src/.env": true, "$WS/secrets": true, "$STATE/token": true, "$STATE/output/1.txt": false, "$WS/src/main.go": false} {
		if guard.Hides(f.vars.Replace(name), false) != want {
			t.Errorf("Hides(%s) is not %v", name, want)
		}
	}
	if p.Guard(f.request("Grep", "secrets")).Hides(f.vars.Replace("$WS/secrets/key.pem"), false) {
		t.Error("an approved search hides what was approved")
	}
	for _, c := range []struct {
		tool, approved, found string
		passes                bool
	}{
		{"Grep", "$OUT", "$OUT/notes.txt", true},
		{"Grep", ".", "link-out/notes.txt", false},
		{"Grep", ".", "link-to-env", false},
		{"Grep", ".", "secrets/key.pem", false},
		{"Write", "a", "a", true},
		{"Write", "a", "b", false},
		{"WebFetch", "http://a.com", "http://a.com/next", true},
		{"WebFetch", "http://a.com", "http://good.com", true},
		{"WebFetch", "http://a.com", "http://b.com", false},
		{"WebFetch", "http://a.com", "http://bad.com", false},
	} {
		if err := p.Guard(f.request(c.tool, c.approved)).Check(f.request(c.tool, c.found).Effects[0]); (err == nil) != c.passes {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestProfile(t *testing.T) {
	f := newFixture(t)
	s := f.settings("deny Read(*.pem)", "deny Read(/$OUT/*.txt)", "deny Read(~/private/**)", "deny Edit(package.json)", "allow WebFetch(domain:b.com)", "exclude docker")
	s.Sandbox.Network.AllowedDomains, s.Sandbox.Network.DeniedDomains = []string{"*.a.com"}, []string{"bad.a.com"}
	p := f.compile(s)
	profile := p.Guard(f.request("Bash", "ls")).Profile().Base()
	if !profile.Enabled || profile != p.Guard(f.request("Bash", "make")).Profile() {
		t.Fatal("the profile is off, or not the same each time")
	}
	for name, want := range map[string]confine.Access{
		"$WS/secrets/key.pem": confine.Hidden, "$OUT/notes.txt": confine.Hidden, "$WS/package.json": confine.ReadOnly, "$WS/.vscode": confine.ReadOnly, "$WS/.claude/hooks": confine.ReadOnly,
		"$WS/.git": confine.Open, "$WS/.claude/worktrees/a/b": confine.Open, "$WS/node_modules/a/.npmrc": confine.Open, "$WS/src": confine.Open,
	} {
		if got := profile.Mask(f.vars.Replace(name), false); got != want {
			t.Errorf("Mask(%s) = %v, want %v", name, got, want)
		}
	}
	for name, list := range map[string][]string{
		f.places.StateDir: profile.Hidden, f.places.Home + "/.ssh": profile.Hidden, f.places.Home + "/private": profile.Hidden,
		f.places.OutputDir: profile.Readable, f.places.Binary: profile.ReadOnly, f.vars.Replace("$OUT"): profile.MaskRoots,
	} {
		if !slices.Contains(list, name) {
			t.Errorf("%s is not in %q", name, list)
		}
	}
	for host, want := range map[string]bool{"x.a.com": true, "b.com": true, "bad.a.com": false, "c.com": false} {
		if profile.AllowHost(host) != want {
			t.Errorf("AllowHost(%s) is not %v", host, want)
		}
	}
	for command, want := range map[string]bool{
		"docker ps | head": false, "docker ps; make": true, "LD_PRELOAD=x docker ps": true, "./docker ps": true, `docker ps; cat "$FOO"`: true,
		"docker ps; cat ~/.ssh/id": true,
	} {
		if p.Guard(f.request("Bash", command)).Profile().Enabled != want {
			t.Errorf("%s: sandboxed is not %v", command, want)
		}
	}
	if got := p.SuggestExcluded(f.request("Bash", "docker ps && git push origin | tail")); !slices.Equal(got, []string{"git push origin"}) {
		t.Errorf("SuggestExcluded = %q", got)
	}
}

func TestAStrictAllowlistNeedsNoEntry(t *testing.T) {
	f := newFixture(t)
	s := f.settings("allow WebFetch(domain:mine.com)", "allow WebFetch(domain:admin.com)")
	s.Permissions.Allow[1].Managed = true
	s.Sandbox.Network.StrictAllowlist = true
	allows := f.compile(s).Guard(f.request("Bash", "ls")).Profile().AllowHost
	if allows == nil || allows("other.com") || !allows("mine.com") {
		t.Error("strictAllowlist does not keep to the allowed hosts")
	}
	s.Sandbox.Network.AllowManagedDomainsOnly = true
	allows = f.compile(s).Guard(f.request("Bash", "ls")).Profile().AllowHost
	if allows("mine.com") || !allows("admin.com") {
		t.Error("allowManagedDomainsOnly does not keep to the administrator's hosts")
	}
}
