package sandbox

import (
	"strings"
	"testing"

	"github.com/toolgate/toolgate/sandbox/confine"
)

func TestBlockedWriteNamesTheWayOn(t *testing.T) {
	for output, want := range map[string]string{
		"bash: line 1: /tmp/out.txt: Read-only file system":              "write under $TMPDIR instead",
		"mkdir: cannot create directory '/tmp/w': Read-only file system": "write under $TMPDIR instead",
		"touch: cannot touch '/var/tmp/x': Read-only file system":        "only in the working directories",
	} {
		if notes := explain(output, &layout{}, &confine.Profile{}, Namespaces); len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%s: got %q, want %q", output, notes, want)
		}
	}
}

func FuzzExplain(f *testing.F) {
	f.Add("error: .env: unsupported file type\ntouch: '/tmp/x': Read-only file system", "/w/.env")
	f.Fuzz(func(_ *testing.T, output, path string) {
		path = "/" + path
		explain(output, &layout{Places: []place{{Path: path}}, Pins: []string{path}, uncommitted: []string{path}}, &confine.Profile{}, Namespaces)
	})
}
