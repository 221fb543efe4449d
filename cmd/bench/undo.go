package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	archivedFiles = 10_000
	packageFiles  = 2_000

	// coldProgram needs a good part of the standard library compiled.
	coldProgram = "package main\n\nimport (\n\t\"encoding/json\"\n\t\"os\"\n)\n\nfunc main() { json.NewEncoder(os.Stdout).Encode(os.Args) }\n"
)

// race times commands in two like projects: through toolgate in one, and under bare bash in the other.
type race struct {
	bare, ours fixture
	client     *stdioClient
}

// lap holds the times of one command.
type lap struct{ bare, ours []time.Duration }

func benchUndo(b *suite) error {
	r := race{bare: b.newUndoFixture(), ours: b.newUndoFixture()}
	r.client = startStdio(r.ours.command(b.toolgate, "serve", "--permission-mode", "acceptEdits", "--allowedTools", "Bash", "--settings", `{"sandbox": {"failIfUnavailable": true}}`))
	defer r.client.stop()
	r.run(&lap{}, "true") // the first call probes the sandbox

	printHeader("Command", "Runs", "Bare bash", "Whole call", "Ratio", "Goal")
	r.repeat(200, "true", "").print("`true`", "3x")
	r.files()
	if onPath("go") {
		const build = `GOCACHE=$(mktemp -d ~/.cache/go-build/cold.XXXXXX) go build -buildvcs=false -o bin/app .`
		r.repeat(3, build, "rm -r bin").print("`go build`, with an empty cache", "1.1x")
	}
	if onPath("npm") {
		const install = "npm install --offline --no-audit --no-fund --no-save ./package.tgz"
		r.repeat(3, install, "rm -r node_modules").print(fmt.Sprintf("`npm install` of a local package of %d files", packageFiles), "1.1x")
	}
	fmt.Println("\nMedians of interleaved runs through `serve`, in a git repository.")
	return nil
}

// files unpacks an archive, reads it, removes it, and takes the removal back. The files are not synced first:
// that is the hardest case, since bare rm then has no blocks to free.
func (r race) files() {
	var unpack, read, remove, restore lap
	for range 5 {
		r.run(&unpack, "tar xf files.tar")
		for range 4 {
			r.run(&read, "grep -rc Step3 files | wc -l")
		}
		r.run(&remove, "rm -r files")
		restore.ours = append(restore.ours, timed(func() { call(r.client, "Undo", object{}) }))
		if back := must(filepath.Glob(filepath.Join(r.ours.dir, "files", "*", "*"))); len(back) != archivedFiles {
			panic(fmt.Sprintf("%d files came back", len(back)))
		}
		check(os.RemoveAll(filepath.Join(r.ours.dir, "files")))
	}
	restore.bare = unpack.ours
	read.print(fmt.Sprintf("`grep -r` over %d files", archivedFiles), "1.1x")
	unpack.print("Unpacking them", "2x")
	remove.print("Removing them", "3x")
	restore.print("`Undo` of the removal, against the call that unpacked them", "1x")
}

// repeat times a command. After each run, reset runs in both projects, unwatched and untimed.
func (r race) repeat(runs int, command, reset string) (l lap) {
	for range runs {
		r.run(&l, command)
		if reset != "" {
			r.bare.shell(reset)
			r.ours.shell(reset)
		}
	}
	return l
}

// run times a command once on each side. They take turns to go first.
func (r race) run(l *lap, command string) {
	sides := [2]func(){
		func() { l.bare = append(l.bare, timed(func() { r.bare.shell(command) })) },
		func() { l.ours = append(l.ours, timed(func() { call(r.client, "Bash", object{"command": command}) })) },
	}
	first := len(l.ours) % 2
	sides[first]()
	sides[1-first]()
}

func (l lap) print(what, goal string) {
	bare, ours := median(l.bare), median(l.ours)
	printRow(what, fmt.Sprint(len(l.ours)), ms(bare), ms(ours), fmt.Sprintf("%.2fx", float64(ours)/float64(bare)), goal)
}

func (s fixture) shell(command string) {
	if output, err := s.command("bash", "-c", command).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s: %v: %.600s", command, err, output))
	}
}

// newUndoFixture is a repository with a Go program, an archive and an npm package.
func (b *suite) newUndoFixture() fixture {
	s := b.newFixture()
	s.write(".gitignore", "bin/\nnode_modules/\n")
	s.write("go.mod", "module app\n\ngo 1.21\n")
	s.write("main.go", coldProgram)
	s.write("package.json", `{"name": "app", "private": true}`)
	s.write("package/package.json", `{"name": "local", "version": "1.0.0"}`)
	source := sourceFile(40)
	for i := range archivedFiles {
		s.write(fmt.Sprintf("files/%d/%d.txt", i/100, i), source)
	}
	for i := range packageFiles {
		s.write(fmt.Sprintf("package/lib/%d/%d.js", i/50, i), source)
	}
	s.shell("tar cf files.tar files && tar czf package.tgz package && rm -r files package && git init -q && mkdir -p ~/.cache/go-build ~/.npm")
	return s
}
