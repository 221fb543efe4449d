package clients

import (
	"bytes"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

// ignoreHeading stands above init's patterns in an ignore file.
const ignoreHeading = "# toolgate init wrote these for this machine only"

// ignoreClientFiles keeps the plan's files out of git. Committed, they would give a teammate
// this machine's paths, and take the client's own tools away. The patterns go to the repository's
// info/exclude, which is not shared. With no repository yet, they go to the project's .gitignore.
func (p *Plan) ignoreClientFiles() {
	files := p.machineFiles()
	if len(files) == 0 {
		return
	}
	top, ignoreFile := p.places.Workspace, filepath.Join(p.places.Workspace, ".gitignore")
	repository, inRepository := gitrepo.Find(p.places.Workspace)
	if inRepository {
		top, ignoreFile = repository.Top, filepath.Join(repository.CommonDir, "info", "exclude")
	}
	linkErr := config.CheckNoLink(p.places, ignoreFile)
	var patterns []string
	for _, file := range files {
		switch {
		case inRepository && isTracked(top, file):
			p.note("Git tracks %s, and init's changes to it are for this machine only; leave them out of your commits.", file)
		case linkErr != nil:
			p.note("Have git ignore %s, which is for this machine only: %v.", file, linkErr)
		default:
			patterns = append(patterns, ignorePattern(top, file))
		}
	}
	if patterns == nil {
		return
	}
	alreadyIgnored := p.usersList(ignoreFile, ignoreKey)
	if missing := without(patterns, alreadyIgnored); len(missing) > 0 {
		p.add(ignoreFile, append([]string{ignoreHeading}, missing...), ignoreKey)
	}
}

// machineFiles lists the client's files in the project that the plan makes particular to this machine.
func (p *Plan) machineFiles() []string {
	files := map[string]bool{}
	for _, d := range p.drafts {
		isClients := slices.Contains(p.client.allFiles(p.places), d.path) && fspath.Within(p.places.Workspace, d.path)
		// An entry for a team's endpoint suits every teammate, unless its file is a personal one.
		canBeShared := p.request.URL != "" && !strings.Contains(filepath.Base(d.path), ".local.")
		if d.changes != nil && isClients && !canBeShared {
			files[d.path] = true
		}
	}
	return slices.Sorted(maps.Keys(files))
}

// isTracked is false if git is not installed.
func isTracked(top, file string) bool {
	git := exec.Command("git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", file)
	git.Dir = top
	return git.Run() == nil
}

// ignorePattern matches just one file.
func ignorePattern(top, file string) string {
	below, _ := filepath.Rel(top, file)
	escaper := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?", "\r", "?")
	return "/" + escaper.Replace(filepath.ToSlash(below))
}

// ignoreLocalServers has git ignore .toolgate/mcp.json while init has a part in it. Afterwards the
// lines go, unless the user has since saved rules or servers of their own in the files that they cover.
func (p *Plan) ignoreLocalServers() {
	at := slices.IndexFunc(p.drafts, func(d *draft) bool { return d.touched && d.path == p.places.ServerFile(config.ScopeLocal) })
	if at < 0 {
		return
	}
	servers := p.drafts[at]
	settings := p.draft(p.places.LocalSettings())
	ignore := p.draft(p.places.IgnoreFile())
	covered := digest(servers.backup.Text) + digest(settings.found)

	saved, err := readBackup(p.places, ignore.path)
	p.keepError(err)
	if saved != nil {
		ignore.backup = *saved
	} else {
		ignore.backup.Covered = covered
	}
	ignore.touched, ignore.inUse = true, servers.inUse
	if ignore.inUse {
		ignore.text = config.IgnoreOwnFiles(ignore.found)
		return
	}

	if saved == nil {
		return
	}
	coversNothing := servers.text == nil && settings.found == nil
	if saved.Covered != covered && !coversNothing {
		return
	}
	added := config.IgnoreOwnFiles(saved.Text)[len(saved.Text):]
	ignore.text = bytes.Replace(ignore.found, added, nil, 1)
	if len(ignore.text) == 0 && saved.Text == nil {
		ignore.text = nil
	}
}
