package rights

import (
	"slices"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

func TestLesserMode(t *testing.T) {
	for _, c := range [][3]tool.Mode{
		{tool.ModeBypass, tool.ModeAuto, tool.ModeAuto},
		{tool.ModeAcceptEdits, tool.ModeAuto, tool.ModeDefault},
		{tool.ModeAcceptEdits, tool.ModeDontAsk, tool.ModeDontAsk},
		{tool.ModePlan, tool.ModeDontAsk, tool.ModePlan},
	} {
		if lesserMode(c[0], c[1]) != c[2] || lesserMode(c[1], c[0]) != c[2] {
			t.Errorf("the lesser of %s and %s is not %s", c[0], c[1], c[2])
		}
	}
}

func TestARunKeepsToBothSandboxes(t *testing.T) {
	settings := func(domain string, writable ...string) *config.Config {
		cfg := &config.Config{Settings: config.Defaults()}
		cfg.Sandbox.Network.AllowedDomains, cfg.Sandbox.Filesystem.AllowWrite = []string{domain}, writable
		return cfg
	}
	rights, now := Under(settings("a.example", "/a", "/both"), tool.ModeDefault, nil), settings("b.example", "/both", "/b")
	now.WebFetch.AllowPrivateHosts = []string{"localhost"}
	narrow, err := rights.Narrow(now)
	if err != nil {
		t.Fatal(err)
	}
	if box := narrow.Sandbox; !slices.Equal(box.Filesystem.AllowWrite, []string{"/both"}) || !slices.Equal(box.Network.DeniedDomains, []string{"*"}) {
		t.Errorf("the sandbox is %+v", box)
	}
	if !hasRule(narrow.Permissions.Deny, config.Rule{Text: "WebFetch"}) || len(now.Permissions.Deny) > 0 {
		t.Errorf("the run's deny rules are %v, and the process's %v", narrow.Permissions.Deny, now.Permissions.Deny)
	}
	now.Sandbox.Enabled = false
	if narrow, err = rights.Narrow(now); err != nil || !narrow.Sandbox.Enabled {
		t.Errorf("the run has no sandbox (%v)", err)
	}
}
