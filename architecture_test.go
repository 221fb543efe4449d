package toolgate_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/tool/tooltest"
)

const module = "github.com/toolgate/toolgate/"

// forbidden says what each part may not import, directly, and why. A name covers the packages under it.
var forbidden = []struct {
	from, to []string
	why      string
}{
	{[]string{"gateway", "builtin", "upstream", "policy", "hooks", "agent", "console", "team", "clients"}, []string{module + "app"}, "the app builds them, and none knows it"},
	{[]string{"tool", "sandbox", "share", "undo", "store"}, []string{module + "gateway", module + "builtin", module + "upstream", module + "policy", module + "hooks", module + "agent"}, "they serve the layers above"},
	{[]string{"policy", "hooks"}, []string{module + "gateway", module + "builtin", module + "upstream", module + "agent"}, "they judge effects, whoever declares them"},
	{[]string{"gateway$"}, []string{module + "gateway/server", "net/http", "github.com/modelcontextprotocol"}, "the pipeline knows no transport"},
	{[]string{"gateway"}, []string{module + "builtin", module + "agent"}, "the gateway knows no tool"},
	{[]string{"gateway$", "gateway/server", "gateway/catalog"}, []string{module + "upstream"}, "to the pipeline and the MCP server, an upstream is only tools"},
	{[]string{"builtin", "upstream", "agent", "native"}, []string{module + "gateway", module + "policy$", module + "hooks"}, "a caller or a tool knows the gateway only through the package tool"},
}

// confined are the modules that one package alone may import.
var confined = map[string]string{
	"github.com/knadh/koanf":                 "config",
	"github.com/anthropics/anthropic-sdk-go": "agent/model/anthropic",
	"github.com/openai/openai-go":            "agent/model/openai",
}

func covers(name, pkg string) bool {
	if exact, ok := strings.CutSuffix(name, "$"); ok {
		return pkg == exact
	}
	return pkg == name || strings.HasPrefix(pkg, strings.TrimSuffix(name, "/")+"/")
}

func TestImportsRunOneWay(t *testing.T) {
	tooltest.DependOn(".")
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}}	{{.Doc}}	{{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		pkg := strings.TrimPrefix(fields[0], module)
		if fields[1] == "" {
			t.Errorf("%s has no package comment", pkg)
		}
		for _, imported := range strings.Fields(fields[2]) {
			checkImport(t, pkg, imported)
		}
	}
}

func checkImport(t *testing.T, pkg, imported string) {
	isProduct := covers(module, imported) && !covers(module+"internal", imported)
	if covers("internal", pkg) && isProduct {
		t.Errorf("%s must not import %s: internal knows nothing of the product", pkg, imported)
	}
	if covers("config", pkg) && isProduct && !covers(module+"config", imported) {
		t.Errorf("%s must not import %s: everything else builds on config", pkg, imported)
	}
	for _, rule := range forbidden {
		for _, from := range rule.from {
			for _, to := range rule.to {
				if covers(from, pkg) && covers(to, imported) {
					t.Errorf("%s must not import %s: %s", pkg, imported, rule.why)
				}
			}
		}
	}
	for dependency, owner := range confined {
		if covers(dependency, imported) && pkg != owner {
			t.Errorf("%s imports %s, which only %s may", pkg, imported, owner)
		}
	}
}

// A tool that resolves through its call gets paths that cannot be opened beyond its account's boundary.
func TestToolsCannotGoRoundTheBoundary(t *testing.T) {
	err := filepath.WalkDir("builtin", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if strings.Contains(string(source), "fspath.Resolve(") {
			t.Errorf("%s resolves a path with no boundary; use the call's Path or PathFrom", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
