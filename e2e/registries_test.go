//go:build linux

package e2e

import (
	"net/http"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// withRegistry serves the folder ~/registry as every host.
func (w *world) withRegistry() {
	w.withInternet(http.FileServer(http.Dir(w.path("~/registry"))))
}

func TestNpmInstallAsksOnceForItsRegistry(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "npm")
	for _, name := range []string{"one", "two"} {
		w.write("~/"+name+"/package/package.json", encode(object{"name": name, "version": "1.0.0"}))
		release := object{"name": name, "version": "1.0.0", "dist": object{"tarball": "http://registry.example/" + name + ".tgz"}}
		w.write("~/registry/"+name, encode(object{"name": name, "dist-tags": object{"latest": "1.0.0"}, "versions": object{"1.0.0": release}}))
		w.sh("tar czf ~/registry/" + name + ".tgz -C ~/" + name + " package")
	}
	w.write("package.json", `{"name": "app"}`)
	w.write("~/.npmrc", "registry=http://registry.example/\naudit=false\nupdate-notifier=false\n")
	w.withRegistry()
	p := &answerer{decision: "session"}
	c := w.contained(p.dial(legacy))

	c.ok("Bash", shell("npm install one"), "added 1 package")
	p.wasAsked(t, "registry.example", "npm install one")
	c.ok("Bash", shell("npm install two"), "added 1 package")
	p.wasAsked(t)
}

func TestGoGetAsksOnceForItsProxy(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "go", "python3")
	w.write("go.mod", "module app\ngo 1.21\n")
	w.write("~/example.com/dep@v1.0.0/go.mod", "module example.com/dep\n")
	w.write("~/example.com/dep@v1.0.0/dep.go", "package dep\n")
	w.write("~/registry/example.com/dep/@v/v1.0.0.mod", "module example.com/dep\n")
	w.write("~/registry/example.com/dep/@v/v1.0.0.info", `{"Version": "v1.0.0"}`)
	w.sh(`cd; python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]; z.close()' \
		registry/example.com/dep/@v/v1.0.0.zip example.com/dep@v1.0.0/*`)
	w.env = append(w.env, "GOPROXY=http://modules.example", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw")
	w.withRegistry()
	p := &answerer{decision: "once"}

	w.contained(p.dial(legacy)).ok("Bash", shell("go get example.com/dep@v1.0.0"), "added example.com/dep v1.0.0")
	p.wasAsked(t, "modules.example", "go get")
}

func TestPsqlAsksOnceForItsPort(t *testing.T) {
	w := newWorld(t)
	database := startPostgres(t)
	query := shell(quote(installed(t, "psql", postgresPrograms)) + " -At " + quote(database.url) + " -c 'select 6 * 7'")
	w.contained(dial{}).fails("Bash", query, "Approval needed", "localhost:"+database.port)

	p := &answerer{decision: "session"}
	c := w.contained(p.dial(legacy))
	c.ok("Bash", query, "42")
	p.wasAsked(t, "localhost:"+database.port, "psql")
	c.ok("Bash", query, "42")
	p.wasAsked(t)
}
