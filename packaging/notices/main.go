// Command notices writes the licences and notices of all the third-party code that is linked into toolgate for one system.
//
// Usage, in the module's root: go run ./packaging/notices GOOS GOARCH FILE
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const preface = `Third-party notices

toolgate is built with the software below. Each part is followed by the licences and notices that it comes with.
`

// embedded describes code that a module carries in compiled form, without that code's own licence.
var embedded = map[string]string{
	"github.com/klippa-app/go-pdfium": `This module embeds PDFium, compiled to WebAssembly. Copyright The PDFium Authors.
PDFium's licence (BSD 3-Clause and Apache 2.0) is at https://pdfium.googlesource.com/pdfium/+/main/LICENSE,
and those of the libraries that it includes are in the folder third_party beside it.
`,
}

// noticeName matches the files in which projects keep their terms.
var noticeName = regexp.MustCompile(`(?i)^(un)?(licen[cs]e|notice|copying|copyright|patents)`)

// component is a module, or Go's standard library.
type component struct {
	path, version, dir string
	// folders hold its linked packages. A package that was copied from elsewhere keeps its own licence beside it.
	folders []string
}

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: notices GOOS GOARCH FILE")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

func run(goos, goarch, file string) error {
	components, err := linked(goos, goarch)
	if err != nil {
		return err
	}
	text := bytes.NewBufferString(preface)
	for _, path := range slices.Sorted(maps.Keys(components)) {
		if err := components[path].write(text); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, text.Bytes(), 0o644)
}

// linked asks go for the packages that a release build links, and groups them by module.
func linked(goos, goarch string) (map[string]*component, error) {
	goCommand := func(args ...string) ([]byte, error) {
		cmd := exec.Command("go", args...)
		cmd.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
		cmd.Stderr = os.Stderr
		return cmd.Output()
	}
	toolchain, err := goCommand("env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, root, _ := strings.Cut(strings.TrimSpace(string(toolchain)), "\n")
	standard := &component{path: "Go", version: version, dir: root}
	components := map[string]*component{standard.path: standard}

	listing, err := goCommand("list", "-deps", "-json=Dir,Module", "./cmd/toolgate")
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(listing))
	for decoder.More() {
		var pkg struct {
			Dir    string
			Module *struct {
				Path, Version, Dir string
				Main               bool
			}
		}
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		owner := standard
		if module := pkg.Module; module != nil {
			if module.Main {
				continue
			}
			if components[module.Path] == nil {
				components[module.Path] = &component{path: module.Path, version: module.Version, dir: module.Dir}
			}
			owner = components[module.Path]
		}
		owner.folders = append(owner.folders, pkg.Dir)
	}
	return components, nil
}

func (c *component) write(text *bytes.Buffer) error {
	files, err := c.noticeFiles()
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return errors.New(c.path + " has no licence file, so it cannot be released")
	}
	fmt.Fprintf(text, "\n%s\n%s %s\n", strings.Repeat("=", 80), c.path, c.version)
	if note := embedded[c.path]; note != "" {
		text.WriteString("\n" + note)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(c.dir, file)
		fmt.Fprintf(text, "\n--- %s\n\n%s\n", filepath.ToSlash(name), bytes.TrimRight(content, "\r\n"))
	}
	return nil
}

// noticeFiles looks in each linked package's folder, and in those above it up to the component's own.
func (c *component) noticeFiles() (files []string, err error) {
	folders := map[string]bool{c.dir: true}
	for _, folder := range c.folders {
		for len(folder) > len(c.dir) {
			folders[folder] = true
			folder = filepath.Dir(folder)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			isSource := filepath.Ext(entry.Name()) == ".go"
			if noticeName.MatchString(entry.Name()) && !entry.IsDir() && !isSource {
				files = append(files, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return files, nil
}
