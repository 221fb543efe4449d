package sandbox

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	Main()
	os.Exit(m.Run())
}

func TestSeatbeltConfinesACommand(t *testing.T) {
	if level := Level(); level.Kind != Seatbelt {
		t.Fatal(level.Why)
	}
	dir, home := tooltest.TempDir(t), tooltest.TempDir(t)
	tooltest.WriteFile(t, home+"/.ssh/key", "private")
	tooltest.WriteFile(t, dir+"/deep/a.pem", "private")
	profile := &confine.Profile{
		Enabled: true, Workdirs: []string{dir}, Hidden: []string{home + "/.ssh"},
		Patterns: func() ([]confine.Pattern, bool) {
			return []confine.Pattern{{Match: `\.pem$`, Access: confine.Hidden}}, true
		},
	}
	for script, works := range map[string]bool{
		"echo >new; mktemp; script -q /dev/null true": true,
		"echo >/Users/Shared/toolgate-test":           false,
		"cat ~/.ssh/key":                              false,
		"cat deep/a.pem":                              false,
		`mv "$PWD" "$PWD-moved"`:                      false,
	} {
		var out strings.Builder
		command := Command{Argv: []string{"bash", "-ec", script}, Env: tool.Env{"PATH=/usr/bin:/bin", "HOME=" + home}, Dir: dir}
		code, err := Run(t.Context(), profile, command, nil, io.Discard, &out)
		if err != nil || (code == 0) != works {
			t.Errorf("%s: %d, %v: %s", script, code, err, &out)
		}
	}
}
