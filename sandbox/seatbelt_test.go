//go:build unix

package sandbox

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/sandbox/confine"
)

func TestSeatbeltRulesComeInAnOrderInWhichDeniesWin(t *testing.T) {
	l := &layout{
		Places:   []place{{Path: `/w/a"b`, Use: writable}, {Path: `/w/a"b/key`, Use: hidden}},
		patterns: []confine.Pattern{{Match: `\.pem$`, Except: []string{"/public/"}, Access: confine.Hidden}},
		Offline:  true,
	}
	rules := l.seatbelt([]string{"/private/var/folders/x/T"})
	rest := rules
	for _, want := range []string{
		"(deny default)",
		`(allow file-write* (subpath "/private/var/folders/x/T"))`,
		`(allow file-read-data file-write* (subpath "/w/a\"b"))`,
		`(deny file-read-data file-write* (subpath "/w/a\"b/key"))`,
		`(deny file-read-data file-write* (require-all (regex "\\.pem$")` + "\n" + `(require-not (regex "/public/"))))`,
		`(deny file-write-unlink (literal "/w/a\"b"))`,
		`(remote ip "localhost:*")`,
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		if !found {
			t.Fatalf("%s is missing, or too early, in:\n%s", want, rules)
		}
	}
	if strings.Contains(rules, `(remote ip "*:*")`) || strings.Count(rules, "(") != strings.Count(rules, ")") {
		t.Errorf("got:\n%s", rules)
	}
}
