//go:build linux

package e2e

import "testing"

func TestCredentialsAreWithheldFromTheSandbox(t *testing.T) {
	w := newWorld(t)
	w.write("~/.config/toolgate/settings.yaml", "maskSecrets: false")
	needSandbox(w)
	w.env = []string{"DENIED=private-value", "MASKED=private-value", "OTHER=public-value"}
	for _, name := range []string{"~/.shoprc", "conf/token", "keys/a/b.pem", "~/vault/c"} {
		w.write(name, "private-value")
	}
	w.write("~/.claude/settings.json", encode(object{"sandbox": object{
		"excludedCommands": []string{"sh outside.sh"},
		"filesystem":       object{"denyRead": []string{"keys/**/*.pem", "~/vault/**"}, "allowRead": []string{".", "~"}},
		"credentials": object{
			"envVars": []object{{"name": "DENIED", "mode": "deny"}, {"name": "MASKED", "mode": "mask", "injectHosts": []string{"example.com"}}},
			"files":   []object{{"path": "~/.shoprc", "mode": "deny"}, {"path": "./conf/token", "mode": "mask"}},
		},
	}}))
	w.write("inside.sh", "echo $DENIED $MASKED $OTHER; cat ~/.shoprc conf/token keys/a/b.pem ~/vault/c; grep -ao 'private-.*' /proc/*/environ; true")
	w.write("outside.sh", "echo $DENIED")
	c := w.stdio(dial{}, "--allowedTools", "Bash")
	lacks(t, c.ok("Bash", object{"command": "sh inside.sh"}, "public-value"), "private-value", "mistakes")
	c.ok("Bash", object{"command": "sh outside.sh"}, "private-value")
	contains(t, w.must("doctor"), "credentials: 2 files and 2 variables")
	contains(t, w.must("doctor", "--no-sandbox"), "sandbox.credentials withholds nothing")
}

func TestALimitThatDoesNotHoldIsNamed(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": fixture("raw", object{"STARTS": w.path("starts")})})
	w.write("~/.claude/settings.json", encode(object{
		"sandbox":          object{"network": object{"httpProxyPort": 8080, "deniedDomains": []string{"https://example.com"}}},
		"deniedMcpServers": []object{{"serverName": "up"}},
	}))
	named := []string{`does not apply "sandbox.network.httpProxyPort"`, `"https://example.com" is ignored`, "deniedMcpServers lists it"}
	w.stdio(dial{}).ok("Glob", object{"pattern": "*"}, named...)
	contains(t, w.must("doctor"), named...)
	if w.exists("starts") {
		t.Error("a denied server was started")
	}
}
