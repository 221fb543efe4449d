// Package clients registers toolgate with MCP clients, each in its own format, and takes that back.
//
// Each client has a Go file that says what to change. A [Plan] makes those changes in memory, so that they
// can be shown first, and keeps a record from which they can be undone.
package clients

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/toolgate/toolgate/config"
)

const (
	// serverName is what every client calls toolgate.
	serverName = "toolgate"
	// callTimeout covers the longest command, after a person has taken their time to allow it.
	callTimeout = time.Hour
	// coreTools leave room for other servers under a small cap on the number of tools.
	coreTools = "files,search,shell,web,lsp,skills,mcp"
)

// Client is a program that toolgate can be registered with.
type Client struct {
	// Name is for the command line, and Title for people.
	Name, Title string
	// program on PATH, or its folder, shows that the client is installed.
	program string
	folder  func(config.Places) string
	// files are all that say how the client starts servers. It is registered in the first.
	files func(config.Places) []string
	// resultFolders are patterns for the folders in which it saves long results.
	resultFolders func(config.Places) []string
	// global is set for a client that has no settings for each project.
	global bool
	// limitsTools is set for a client that limits the number of tools.
	limitsTools bool
	// stripsEnv is set for a client that gives a server little more than HOME.
	stripsEnv bool
	// reference spells a variable so that the client fills it in. It is nil if the client cannot.
	reference func(name string) string

	// register adds toolgate, and stops the client from asking about its calls.
	register func(p *Plan, launch Launch)
	// moveServers puts the client's other servers behind toolgate.
	moveServers func(p *Plan)
	// switchOff takes away the client's own shell and file tools, and says which remain.
	switchOff func(p *Plan)
	// hook is nil for a client that has no tools of its own.
	hook *hook
}

// All lists the clients.
func All() []*Client {
	return []*Client{claudeCode(), claudeDesktop(), cursor(), vsCode(), codex(), gemini(), opencode(), copilot()}
}

// Names lists the names of clients.
func Names(clients []*Client) (names []string) {
	for _, c := range clients {
		names = append(names, c.Name)
	}
	return names
}

// Named finds a client.
func Named(name string) (*Client, error) {
	all := All()
	if at := slices.Index(Names(all), strings.ToLower(name)); at >= 0 {
		return all[at], nil
	}
	return nil, fmt.Errorf("there is no client %q; choose one of %s", name, strings.Join(Names(all), ", "))
}

// Installed reports whether the user seems to have the client.
func (c *Client) Installed(places config.Places) bool {
	_, err := exec.LookPath(c.program)
	return err == nil || exists(c.folder(places))
}

// Files lists the files in which a change could start toolgate with other flags, give a client its own shell back, or get round its hook.
func Files(places config.Places) (paths []string) {
	for _, c := range All() {
		paths = append(paths, c.allFiles(places)...)
	}
	return slices.DeleteFunc(paths, isRelative)
}

func (c *Client) allFiles(places config.Places) []string {
	if c.hook == nil {
		return c.files(places)
	}
	return append(c.files(places), c.hook.files(places)...)
}

// ResultFolders lists the folders in which clients save results that they find too long, with * for one part of a path.
// They hold no transcripts and no logins.
func ResultFolders(places config.Places) (patterns []string) {
	for _, c := range All() {
		if c.resultFolders != nil && places.Workspace != "" {
			patterns = append(patterns, c.resultFolders(places)...)
		}
	}
	return slices.DeleteFunc(patterns, isRelative)
}

// isRelative is true of a path under a home or a workspace that is not known.
func isRelative(path string) bool { return !filepath.IsAbs(path) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// under is the folder that a variable names, or else its default in the home folder.
func under(variable string, places config.Places, fallback ...string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(places.Home, filepath.Join(fallback...)))
}

// appFolder is where a desktop program keeps its settings.
func appFolder(name string) string {
	dir, _ := os.UserConfigDir()
	return filepath.Join(dir, name)
}

// slug is how clients name a project's folder after its path.
func slug(path string) string {
	return strings.Map(func(r rune) rune {
		isAlphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
		if isAlphanumeric && r <= unicode.MaxASCII {
			return r
		}
		return '-'
	}, path)
}
