//go:build linux

package e2e

import (
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

func TestLSPWithGo(t *testing.T) {
	testenv.Need(t, "gopls")
	w := newWorld(t)
	w.write("go.mod", "module demo\n\ngo 1.22\n")
	w.write("lib.go", "package demo\n\nfunc Twice(n int) int { return 2 * n }\n")
	w.write("secret.go", "package demo\n\nconst Key = \"hunter2\"\n\nvar _ = Twice(7)\n")
	w.settings(object{"permissions": object{"allow": []string{"Edit", "Bash"}, "deny": []string{"Read(./secret*.go)"}}})
	c := w.stdio(dial{})
	references := object{"operation": "findReferences", "filePath": "lib.go", "symbol": "Twice"}
	lacks(t, c.ok("LSP", references, "lib.go:3:6"), "secret.go")
	c.fails("LSP", object{"operation": "documentSymbol", "filePath": "secret.go"}, "Read(./secret*.go)")

	c.ok("Bash", object{"command": `printf 'package demo\n\nvar _, _ = "é", Twice(1)\n' > use.go`})
	c.ok("LSP", references, "use.go:3:17")
	c.ok("Edit", object{"file_path": "use.go", "old_string": "Twice(1)", "new_string": "Twice()"}, "New errors", "not enough arguments")

	w.write("secret2.go", "package demo\n\nconst Later = \"hunter3\"\n")
	w.write("use.go", "package demo\n\nvar _, _ = Key, Later\n")
	for _, character := range []int{12, 17} {
		lacks(t, c.call("LSP", object{"operation": "hover", "filePath": "use.go", "line": 3, "character": character}).text, "hunter")
	}
}

func TestLSPWithTypeScript(t *testing.T) {
	testenv.Need(t, "typescript-language-server")
	w := newWorld(t)
	w.write("a.ts", "export const größe: number = 1\n")
	c := w.stdio(dial{}, "--allowedTools", "Edit")
	c.ok("LSP", object{"operation": "hover", "filePath": "a.ts", "symbol": "größe"}, "größe: number")
	c.ok("Edit", object{"file_path": "a.ts", "old_string": "1", "new_string": "'1'"}, "a.ts:1:14: error")
}
