//go:build linux

package e2e

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const apiKey = "q8Zr4Lw0Xk2Vb7Nc9Td1"

func TestSecretsStayOutOfResults(t *testing.T) {
	w := newWorld(t)
	w.write("apps/api/.env", "PORT=3000\nAPI_KEY="+apiKey+"\n")
	w.env = []string{"DEPLOY_TOKEN=the-variables-value"}
	progress := &recording{}
	c := w.free(dial{options: mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
		_, _ = progress.Write([]byte(r.Params.Message))
	}}})
	c.ok("Read", object{"file_path": "apps/api/.env"}, "PORT=3000", "API_KEY=[secret:API_KEY]")
	c.ok("Grep", object{"pattern": "KEY", "output_mode": "content"}, "[secret:API_KEY]")
	c.ok("Bash", shell(`. apps/api/.env; echo "${#API_KEY} $API_KEY $DEPLOY_TOKEN"`), "20 [secret:API_KEY] [secret:DEPLOY_TOKEN]")

	saved := find(t, `/[^\n]+/output-\w+\.txt`, c.ok("Bash", shell("for i in $(seq 3000); do . apps/api/.env; echo $API_KEY; done")))
	doesNotShow(t, w.sh("cat "+quote(saved)), apiKey)
	slow := &mcp.CallToolParams{Name: "Bash", Arguments: shell("cat apps/api/.env; sleep 0.5")}
	slow.SetProgressToken("p")
	if _, err := c.CallTool(t.Context(), slow); err != nil {
		t.Fatal(err)
	}
	eventually(t, "progress arrives", func() bool { return progress.String() != "" })
	contains(t, progress.String(), "[secret:API_KEY]")

	w.stdio(dial{}, "--settings", `{"maskSecrets": false}`).ok("Read", object{"file_path": "apps/api/.env"}, apiKey)
}

func TestEditsKeepAFilesSecrets(t *testing.T) {
	w := newWorld(t)
	w.write(".env", "API_KEY="+apiKey+"\r\nPORT=3000\r\n")
	c := w.free(dial{})
	doesNotShow(t, c.ok("Edit", object{"file_path": ".env", "old_string": "API_KEY=[secret:API_KEY]", "new_string": "SHOP_KEY=[secret:API_KEY]"}), apiKey)
	c.ok("Read", object{"file_path": ".env"}, "SHOP_KEY=[secret:API_KEY]")
	c.ok("Write", object{"file_path": ".env", "content": "PORT=4000\nSHOP_KEY=[secret:API_KEY]\n"})
	want := "PORT=4000\r\nSHOP_KEY=" + apiKey + "\r\n"
	w.holds(".env", want)

	c.fails("Write", object{"file_path": "config.js", "content": `const key = "[secret:API_KEY]"`}, "not in this file")
	c.fails("Write", object{"file_path": ".env", "content": "SHOP_KEY=[secret:MISSPELT]\n"}, "not in this file")
	c.fails("Bash", shell("echo 'SHOP_KEY=[secret:API_KEY]' > .env"), "placeholder")
	w.holds(".env", want)
	w.holds("config.js", "")
}

func TestACommittedDeniedFileIsMasked(t *testing.T) {
	w := newWorld(t)
	w.write("deep/config/prod.yml", "database:\n  host: db.example.com\n  password: the-denied-value\n")
	w.repository()
	c := w.contained(dial{}, "--disallowedTools", "Read(prod.yml)")
	c.ok("Bash", shell("git show"), "password: [secret:password]")
	doesNotShow(t, c.ok("Bash", shell("git grep -h password | tr -d ' '")), "the-denied-value")
}

func TestContainedCommandsInheritNoSecret(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"DEPLOY_TOKEN=" + apiKey, "DATABASE_URL=postgres://localhost/dev"}
	const count = `echo "${#DEPLOY_TOKEN} $DATABASE_URL"`
	w.contained(dial{}).ok("Bash", shell(count), "0 postgres://localhost/dev", "passEnv")
	w.contained(dial{}, "--settings", `{"passEnv": ["DEPLOY_TOKEN"]}`).ok("Bash", shell(count), "20 ")
}
