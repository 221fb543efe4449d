//go:build linux

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

// toolchain is a small project with a dependency, from a package that lies beside it.
type toolchain struct {
	name     string
	programs []string
	files    map[string]string
	// prepare runs on the host, and the rest in the sandbox: first in one conversation, and second in the next. Both print "passed".
	prepare, first, second string
	// asksWithoutLayers is a folder that a person has to open at the landlock level, if there is one.
	asksWithoutLayers string
}

var nodeFiles = map[string]string{
	"one/package/package.json": `{"name":"one","version":"1.0.0"}`,
	"two/package/package.json": `{"name":"two","version":"1.0.0"}`,
	"two/package/index.js":     `module.exports = "passed"`,
	"package.json":             `{"name":"app","version":"1.0.0","scripts":{"build":"cp main.js out.js","test":"node out.js"}}`,
	"main.js":                  `console.log(require("two"))`,
}

const packNode = "tar czf one.tgz -C one package; tar czf two.tgz -C two package; "

var toolchains = []toolchain{
	{
		name: "go", programs: []string{"go", "python3"},
		files: map[string]string{
			"~/example.com/dep@v1.0.0/go.mod": "module example.com/dep\n",
			"~/example.com/dep@v1.0.0/dep.go": "package dep\nconst Word = `passed`\n",
			"go.mod":                          "module app\ngo 1.21\n",
			"main.go":                         "package main\nimport \"example.com/dep\"\nfunc main() { println(dep.Word) }\n",
		},
		prepare: `v=$PWD/proxy/example.com/dep/@v; mkdir -p "$v"; cd; cp example.com/dep@v1.0.0/go.mod "$v/v1.0.0.mod"
			echo '{"Version":"v1.0.0"}' >"$v/v1.0.0.info"
			python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]; z.close()' "$v/v1.0.0.zip" example.com/dep@v1.0.0/*`,
		first:  `GOPROXY=file://$PWD/proxy GOSUMDB=off go get example.com/dep@v1.0.0 && go build && go test -vet=off && ./app`,
		second: `rm -r proxy app && GOPROXY=off go build -v 2>built && ! grep runtime built && go run .`,
	},
	{
		name: "npm", programs: []string{"npm"}, files: nodeFiles,
		prepare: packNode + "npm config set offline=true audit=false update-notifier=false; npm install ./one.tgz",
		first:   "npm install ./two.tgz && npm run build && npm test",
		second:  "npm ci && npm test",
	},
	{
		name: "pnpm", programs: []string{"pnpm"}, files: nodeFiles,
		prepare:           packNode + "pnpm add --offline ./one.tgz",
		asksWithoutLayers: "~/.local/share/pnpm/store",
		first:             "pnpm add --offline ./two.tgz && pnpm build && pnpm test",
		second:            "pnpm remove one && pnpm install --offline && pnpm test",
	},
	{
		name: "python", programs: []string{"python3"},
		files: map[string]string{
			"dep.py":                   "word = 'passed'\n",
			"dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
			"dep-1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"dep-1.dist-info/RECORD":   "",
			"test_app.py":              "import dep, multiprocessing, unittest\nclass T(unittest.TestCase):\n  def test(self): print(multiprocessing.Pool(1).map(str, [dep.word]))\n",
		},
		prepare: "python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info; rm -r dep.py dep-1.dist-info",
		first:   "python3 -m venv .venv && .venv/bin/pip install --no-index ./*.whl && .venv/bin/python -m compileall -q test_app.py && .venv/bin/python -m unittest",
		second:  ". .venv/bin/activate && python -m unittest",
	},
	{
		name: "make", programs: []string{"make", "cc"},
		files: map[string]string{
			"main.c":   "#include <stdio.h>\nint main(void) { return !tmpfile() || puts(\"passed\") < 0; }\n",
			"Makefile": "test: out/bin/main\n\tout/bin/main\nout/bin/main: main\n\tinstall -D main $@\n",
		},
		first:  "make -j2",
		second: "touch main.c && make",
	},
	{
		name: "maven", programs: []string{"mvn", "javac"},
		files: map[string]string{
			"~/.m2/settings.xml": `<settings><mirrors><mirror><id>local</id><mirrorOf>*</mirrorOf><url>file://` + debianMavenRepository + `</url></mirror></mirrors></settings>`,
			"src/main/java/App.java": `public class App { public static void main(String[] a) throws Exception {
				java.io.File.createTempFile("app", null).delete(); System.out.println("passed"); } }`,
			"pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>app</artifactId><version>1</version>
				<properties><maven.compiler.release>11</maven.compiler.release></properties>
				<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>VERSION</version></plugin></plugins></build></project>`,
		},
		prepare: `sed -i "s/VERSION/$(ls ` + debianMavenRepository + `/org/apache/maven/plugins/maven-compiler-plugin | head -1)/" pom.xml`,
		first:   "mvn -q compiler:compile && java -cp target/classes App",
		second:  "rm -r target && mvn -q --offline compiler:compile && java -cp target/classes App",
	},
	{
		name: "cargo", programs: []string{"cargo", "cc"},
		files: map[string]string{
			"~/.cargo/config.toml":   "[env]\nWORD = 'passed'\n[source.crates-io]\nreplace-with = 'local'\n[source.local]\n",
			"~/dep-1.0.0/Cargo.toml": "[package]\nname = 'dep'\nversion = '1.0.0'\nedition = '2021'\n",
			"~/dep-1.0.0/src/lib.rs": "pub fn one() -> u8 { 1 }\n",
			"Cargo.toml":             "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ndep = '1'\n",
			"src/main.rs":            "fn main() { println!(\"{}\", env!(\"WORD\")) }\n#[test] fn one() { assert_eq!(dep::one(), 1) }\n",
		},
		prepare: `cd; mkdir -p crates/index/3/d; tar czf crates/dep-1.0.0.crate dep-1.0.0; echo "local-registry = '$PWD/crates'" >>.cargo/config.toml
			printf '{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%.64s"}' "$(sha256sum crates/*.crate)" >crates/index/3/d/dep`,
		first:  "cargo fetch && cargo test -q && cargo run -q",
		second: "cargo clean && cargo run -q --offline",
	},
	{
		name: "chromium", programs: []string{"chromium"},
		files:  map[string]string{"page.html": `<script>document.write("pas" + "sed")</script>`},
		first:  "chromium --headless --no-sandbox --disable-background-networking --dump-dom page.html",
		second: "chromium --headless --no-sandbox --disable-background-networking --screenshot=shot.png page.html && test -s shot.png && echo passed",
	},
}

const debianMavenRepository = "/usr/share/maven-repo"

func TestToolchainsNeedNoSetting(t *testing.T) {
	t.Parallel()
	for _, chain := range toolchains {
		t.Run(chain.name, func(t *testing.T) {
			for _, program := range chain.programs {
				testenv.Need(t, program)
			}
			everyLevel(t, chain.run)
		})
	}
}

func (chain toolchain) run(_ *testing.T, w *world, converse func() *client) {
	// rustup finds its compilers by the home, and this one is new.
	realHome, _ := os.UserHomeDir()
	w.env = append(w.env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(realHome, ".rustup")), "GOTOOLCHAIN=local")
	w.env = append(w.env, "JAVA_TOOL_OPTIONS=-Duser.home="+quote(w.home)) // Java would take that of the account
	for name, content := range chain.files {
		w.write(name, content)
	}
	w.sh(chain.prepare)
	if w.wrapper != nil && chain.asksWithoutLayers != "" {
		chain.runWithLeave(w, converse())
		return
	}
	for _, script := range []string{chain.first, chain.second} {
		c := converse()
		c.ok("Bash", shell(script), "passed")
		c.Close()
	}
}

// runWithLeave tries with nobody to ask, and then with a person who says yes.
func (chain toolchain) runWithLeave(w *world, c *client) {
	folder := w.path(chain.asksWithoutLayers)
	c.fails("Bash", shell(chain.first), "Approval needed", folder)
	person := &answerer{decision: "once"}
	for _, script := range []string{chain.first, chain.second} {
		w.stdio(person.dial(legacy), "--allowedTools", "Bash(*)").ok("Bash", shell(script), "passed")
		person.wasAsked(w.t, folder)
	}
}
