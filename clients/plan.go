package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
)

// Request is what the user wants of a client.
type Request struct {
	// Config is toolgate's own, for the workspace.
	Config *config.Config
	Binary string
	// OwnStateDir is set when the state folder was named, and so is not the default.
	OwnStateDir bool
	// URL is a team's endpoint, to use in place of a local server. The client then keeps its tools and servers.
	URL, TokenVariable     string
	KeepTools, KeepServers bool
}

// Plan is the changes to one client, made in memory. The methods that edit files return no error: the plan keeps the first.
type Plan struct {
	// Notes tell the user what the changes leave undone.
	Notes []string
	// MovesServers and SwitchesOff say whether the plan holds what the user may decline.
	MovesServers, SwitchesOff bool

	client  *Client
	places  config.Places
	request Request
	// earlier is what the last init did, if there was one. The plan starts by taking that back.
	earlier *Record
	// next is nil in a plan to undo.
	next *Record
	// others are the records of other clients and projects, which may share files with this one.
	others []*Record
	drafts []*draft
	// inPlace is set for a plan that builds on the last one, and does not take it back.
	inPlace bool
	err     error
}

// Plan works out what a request takes. It writes nothing.
func (c *Client) Plan(request Request) (*Plan, error) {
	p, err := c.planRevert(request.Config.Places)
	if err != nil {
		return nil, err
	}
	needsProject := request.URL == "" || !c.global
	if needsProject && p.places.Workspace == "" {
		return nil, errors.New("this folder is no project; run toolgate init in one, or name one with -C")
	}
	p.request = request
	p.Notes = nil // those so far are about undoing the last plan
	p.next = &Record{
		Version: recordVersion, Client: c.Title, Workspace: p.places.Workspace,
		Launch: Launch{URL: request.URL, TokenVariable: request.TokenVariable}, Files: map[string][]change{},
	}
	if request.URL == "" {
		if !request.KeepServers {
			p.MovesServers = p.runStep(c.moveServers)
		}
		if !request.KeepTools {
			p.SwitchesOff = p.runStep(c.switchOff)
		}
		p.next.Launch = p.localLaunch()
		p.installHook()
		p.chooseMode()
		p.noteVariables()
	}
	c.register(p, p.next.Launch)
	p.ignoreClientFiles()
	for _, d := range p.drafts {
		if d.changes != nil {
			p.next.Files[d.path] = d.changes
		}
	}
	return p, p.finish()
}

// Undo works out how to take back what init did. It returns nil if init did nothing.
func (c *Client) Undo(places config.Places) (*Plan, error) {
	p, err := c.planRevert(places)
	if err != nil || p.earlier == nil {
		return nil, err
	}
	for _, d := range p.drafts {
		p.noteChanged(d)
	}
	return p, p.finish()
}

// planRevert starts a plan by reverting the last one.
func (c *Client) planRevert(places config.Places) (p *Plan, err error) {
	if places.Home == "" {
		return nil, errors.New("there is no home folder in which to find clients; set HOME")
	}
	p = &Plan{client: c, places: places}
	p.earlier, err = c.Record(places)
	if err != nil {
		return nil, err
	}
	p.others, err = c.otherRecords(places)
	if err != nil {
		return nil, err
	}
	for _, path := range p.earlier.paths() {
		p.draft(path)
	}
	return p, p.err
}

// finish renders each draft's text, and returns the plan's error.
func (p *Plan) finish() error {
	lists := []string{p.places.ServerFile(config.ScopeUser), p.places.ServerFile(config.ScopeLocal), p.privateServers()}
	for _, d := range p.drafts {
		p.fail(d, d.close())
		if d.changes != nil && len(d.text) > config.MaxFileBytes && slices.Contains(lists, d.path) {
			p.fail(d, errors.New("the servers would take it past the limit of 1 MiB; use --keep-servers"))
		}
	}
	p.ignoreLocalServers()
	return p.err
}

// keepError keeps the plan's first error.
func (p *Plan) keepError(err error) { p.err = cmp.Or(p.err, err) }

func (p *Plan) fail(d *draft, err error) {
	if err != nil {
		p.keepError(fmt.Errorf("%s: %w; nothing was changed", d.path, err))
	}
}

// replaced lists the client's own tools that toolgate's take the place of. On Windows it has no shell to offer.
func (p *Plan) replaced(shells []string, others ...string) []string {
	if runtime.GOOS != "windows" {
		return append(shells, others...)
	}
	p.note("toolgate has no shell on Windows, so %s keeps its own, with no sandbox.", p.client.Title)
	return others
}

func (p *Plan) noteVariables() {
	if names := p.next.Launch.Variables; len(names) > 0 && p.client.reference == nil {
		p.note("%s passes on no variables. Set %s under \"env\" in %s.",
			p.client.Title, strings.Join(names, ", "), filepath.Join(p.places.ConfigDir, "settings.json"))
	}
}

// runStep runs one of a client's steps, which may be nil, and reports whether it changed anything.
func (p *Plan) runStep(step func(*Plan)) bool {
	count := func() (n int) {
		for _, d := range p.drafts {
			n += len(d.changes)
		}
		return n
	}
	before := count()
	if step != nil {
		step(p)
	}
	return count() != before
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// file is one of the client's files, by its place in their list.
func (p *Plan) file(index int) string { return p.client.files(p.places)[index] }

func (p *Plan) get(path string, key ...string) (value json.RawMessage) {
	if e := p.open(p.draft(path)); e != nil {
		value = e.Get(key...)
	}
	return value
}

// usersList returns the items of a list, less those that init added for another project.
func (p *Plan) usersList(path string, key ...string) []string {
	return without(decodeList(p.get(path, key...)), claimedItems(p.draft(path).claimsOn(key)))
}

// change makes a change, and returns it as it turned out.
func (p *Plan) change(path string, c change) change {
	d := p.draft(path)
	if p.open(d) != nil {
		p.fail(d, d.apply(&c))
	}
	return c
}

func (p *Plan) set(path string, value json.RawMessage, key ...string) {
	p.change(path, change{Key: key, New: value})
}

func (p *Plan) remove(path string, key ...string) { p.change(path, change{Key: key}) }

// add puts items in a list, and returns those that it lacked.
func (p *Plan) add(path string, items []string, key ...string) []string {
	return p.change(path, change{Key: key, Items: append([]string{}, items...)}).Items
}

// addObject puts an object in a list that lacks it.
func (p *Plan) addObject(path string, value json.RawMessage, key ...string) {
	p.change(path, change{Key: key, Items: []string{sortedJSON(value)}, Objects: true})
}

// UpToDate reports whether everything is already as the plan would leave it.
func (p *Plan) UpToDate() bool {
	if p.earlier == nil {
		return false
	}
	sameChanges := p.earlier.summary() == p.next.summary()
	sameVariables := slices.Equal(p.earlier.Launch.Variables, p.next.Launch.Variables)
	return sameChanges && sameVariables && p.earlier.Drift() == nil
}

// String shows the changes file by file, with secrets masked.
func (p *Plan) String() string {
	var text strings.Builder
	for _, d := range p.drafts {
		if d.changes != nil || d.differs() {
			fmt.Fprintln(&text, d.path)
		}
		for _, c := range d.changes {
			fmt.Fprintln(&text, " ", &c)
		}
		switch {
		case d.changes != nil || !d.differs():
		case d.inUse && d.path == p.places.IgnoreFile():
			fmt.Fprintln(&text, "  + keep your own files in this folder out of git")
		default:
			fmt.Fprintln(&text, "  take back what init wrote")
		}
	}
	return text.String() + p.modeChange()
}
