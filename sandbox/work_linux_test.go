package sandbox

import (
	"bufio"
	"os"
	"strings"
	"testing"
)

// everyday returns a world whose home is empty, as on a new machine.
func everyday(t *testing.T, programs ...string) *world {
	if testing.Short() {
		t.Skip("runs real build tools")
	}
	t.Parallel()
	w := newWorld(t, Namespaces)
	w.needs(programs...)
	return w
}

func TestGoTest(t *testing.T) {
	w := everyday(t, "go")
	cache, _ := os.UserCacheDir() // a cold build would take a while
	w.env = w.env.With("GOCACHE="+cache+"/go-build", "GOTOOLCHAIN=local")
	w.write("go.mod", "module example\n")
	w.write("x_test.go", "package x\nimport \"testing\"\nfunc TestX(t *testing.T) { t.TempDir() }\n")
	w.works("go test -vet=off ./...", "ok")
}

func TestNpmInstallAndTest(t *testing.T) {
	w := everyday(t, "npm")
	w.write("dep/package.json", `{"name":"dep","version":"1.0.0"}`)
	w.write("dep/index.js", `console.log("from dep")`)
	w.write("package.json", `{"scripts":{"test":"node -r dep -e 0"}}`)
	w.works("npm pack ./dep; npm install --offline --no-audit ./dep-1.0.0.tgz; npm test", "from dep")
}

func TestPythonVenv(t *testing.T) {
	w := everyday(t, "python3")
	w.works("python3 -m venv --without-pip venv; venv/bin/python -c 'import multiprocessing as m; print(m.Pool(1).map(abs, [-7]))'", "[7]")
}

func TestDevServer(t *testing.T) {
	w := everyday(t, "python3")
	r, pipe, _ := os.Pipe()
	defer r.Close()
	const serve = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); time.sleep(600)"
	_, err := w.launcher.Start(w.profile, Command{Argv: []string{"python3", "-c", serve}, Env: w.env, Dir: w.dir, Stdout: pipe})
	pipe.Close()
	if err != nil {
		t.Fatal(err)
	}
	port, _ := bufio.NewReader(r).ReadString('\n')
	dial := `"$SELF" dial tcp 127.0.0.1:` + strings.TrimSpace(port)
	w.works(dial)
	w.onHost(dial)
}
