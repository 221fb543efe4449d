package rights

import (
	"slices"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func layered(t *testing.T, then, now *config.Config, mode tool.Mode) *policy.Policy {
	t.Helper()
	base, err := policy.Compile(&now.Settings, policy.Places{Workspace: "/work"})
	if err != nil {
		t.Fatal(err)
	}
	layer, err := Under(then, mode, nil).Layer(base)
	if err != nil {
		t.Fatal(err)
	}
	return base.With(layer)
}

func TestARunKeepsToBothModes(t *testing.T) {
	edit := policy.Request{
		Tool:    &tool.Tool{Spec: tool.Spec{Name: "Edit", Rules: tool.EditRules}},
		Effects: []effect.Effect{effect.Writes(fspath.Path{Given: "/work/a", Real: "/work/a"})},
	}
	for _, c := range []struct {
		a, b    tool.Mode
		want    policy.Verdict
		byModel bool
	}{
		{tool.ModeBypass, tool.ModeAcceptEdits, policy.Allow, false},
		{tool.ModeBypass, tool.ModeAuto, policy.Ask, true},
		{tool.ModeAuto, tool.ModeAuto, policy.Ask, true},
		{tool.ModeDefault, tool.ModeAuto, policy.Ask, false},
		{tool.ModeAcceptEdits, tool.ModeDontAsk, policy.Deny, false},
		{tool.ModePlan, tool.ModeBypass, policy.Deny, false},
	} {
		for _, modes := range [][2]tool.Mode{{c.a, c.b}, {c.b, c.a}} {
			cfg := &config.Config{Settings: config.Defaults()}
			edit.Mode = modes[1]
			if got := layered(t, cfg, cfg, modes[0]).Decide(edit); got.Verdict != c.want || got.ModelMayAnswer != c.byModel {
				t.Errorf("stored in %s, run in %s: %+v", modes[0], modes[1], got)
			}
		}
	}
}

func TestARunKeepsToBothSandboxes(t *testing.T) {
	settings := func(domain string, writable ...string) *config.Config {
		cfg := &config.Config{Settings: config.Defaults()}
		cfg.Sandbox.Network.AllowedDomains, cfg.Sandbox.Filesystem.AllowWrite = []string{domain}, writable
		return cfg
	}
	then, now := settings("a.example", "/a", "/both"), settings("b.example", "/both", "/b")
	run := layered(t, then, now, tool.ModeDefault)
	profile := run.Profile()
	if !slices.Equal(profile.Writable, []string{"/both"}) || profile.AllowHost("a.example") || profile.AllowHost("b.example") {
		t.Errorf("the sandbox is %+v", profile)
	}
	if run.Profile() != profile {
		t.Error("the sandbox is handed a new profile each time")
	}
	now.Sandbox.Enabled = false
	if !layered(t, then, now, tool.ModeDefault).Profile().Enabled {
		t.Error("the run has no sandbox")
	}
}

func TestARunLacksWebFetchWhereMoreHostsAreOpen(t *testing.T) {
	fetch := &tool.Tool{Spec: tool.Spec{Name: "WebFetch", Rules: tool.WebFetchRules}}
	then, now := &config.Config{}, &config.Config{}
	bound := Under(then, tool.ModeDefault, []*tool.Tool{fetch})
	now.WebFetch.AllowPrivateHosts = []string{"localhost"}
	if bound.Lacks(fetch, then) || !bound.Lacks(fetch, now) {
		t.Error("WebFetch does not follow the private hosts")
	}
}
