//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
)

func TestSavedOutputIsOneProjectsAndTranscriptsAreForHooks(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"hooks": object{"PostToolUse": []object{{"hooks": []object{{"type": "command", "command": "cat > " + quote(w.path("~/seen.json"))}}}}}})
	w.write("long.txt", strings.Repeat("a line of this project\n", 5000))
	w.write("~/other/a.txt", "")
	c := w.stdio(dial{})
	saved := regexp.MustCompile(regexp.QuoteMeta(w.home) + `\S+/output/[\w/-]+\.\w+`).FindString(c.ok("Bash", object{"command": "cat long.txt"}))
	c.ok("Read", object{"file_path": saved, "limit": 1}, "a line of this project")

	transcript := rawjson.Text([]byte(w.read("~/seen.json")), "transcript_path")
	contains(t, w.read(strings.Replace(transcript, w.home, "~", 1)), "cat long.txt")
	c.fails("Read", object{"file_path": transcript}, "Refused")

	other := w.stdio(dial{}, append(bypass, "-C", w.path("~/other"))...)
	for _, path := range []string{saved, transcript} {
		other.fails("Read", object{"file_path": path}, "Refused")
	}
	other.fails("Grep", object{"pattern": "line", "path": w.path("~/.local/state/toolgate/output")}, "Refused")
	needSandbox(w)
	w.write("~/other/peek.sh", "cat "+quote(saved)+" "+quote(transcript)+"; echo done")
	lacks(t, other.ok("Bash", object{"command": "sh peek.sh"}, "done"), "of this project")
}
