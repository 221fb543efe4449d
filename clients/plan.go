package clients

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
)

// maxFileBytes is far above the limit for settings, since Claude Code keeps its history beside its servers.
const maxFileBytes = 64 << 20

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

// Plan is the changes to one client, made in memory. Its methods for the clients' files keep the first error.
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
	next    Record
	drafts  []*draft
	// moved holds the entries of the servers that go behind toolgate.
	moved []string
	err   error
}

// draft is a file as it is on disk and as it is to be. Its text is nil when there is no file.
type draft struct {
	fileRecord
	found, text []byte
	// parsed is text, kept for reading since a file can be large. It is nil until asked for.
	parsed editor
}

// Plan works out what a request takes. It writes nothing.
func (c *Client) Plan(request Request) (*Plan, error) {
	p, err := c.takeBack(request.Config.Places)
	if err != nil {
		return nil, err
	}
	if p.places.Workspace == "" && (request.URL == "" || !c.global) {
		return nil, errors.New("this folder is no project; run toolgate init in one, or name one with -C")
	}
	if kept := p.keepShared(); kept != nil {
		p.draft(kept.Path).Changes = slices.Clone(kept.Changes)
	}
	p.request = request
	p.next = Record{Version: recordVersion, Launch: Launch{URL: request.URL, TokenVariable: request.TokenVariable}}
	if request.URL == "" {
		p.MovesServers = !request.KeepServers && p.changesBy(c.moveServers)
		p.SwitchesOff = !request.KeepTools && p.changesBy(c.switchOff)
		p.next.Launch = p.localLaunch()
		p.noteLimits()
	}
	c.register(p, p.next.Launch)
	for _, d := range p.drafts {
		if d.Changes != nil {
			d.After = digest(d.text)
			p.next.Files = append(p.next.Files, d.fileRecord)
		}
	}
	return p, p.err
}

// Undo works out how to take back what init did. It returns nil if init did nothing.
func (c *Client) Undo(places config.Places) (*Plan, error) {
	p, err := c.takeBack(places)
	if err != nil || p.earlier == nil {
		return nil, err
	}
	if kept := p.keepShared(); kept != nil {
		p.note("The servers copied to %s stay there, as another client or project may use them.", kept.Path)
	}
	return p, nil
}

// keepShared leaves the servers that the last plan copied to the user's list, if another record may rely on them.
func (p *Plan) keepShared() *fileRecord {
	records, _ := os.ReadDir(filepath.Dir(p.client.recordPath(p.places)))
	if p.earlier == nil || len(records) < 2 {
		return nil
	}
	for _, file := range p.earlier.Files {
		if d := p.draft(file.Path); file.Path == p.places.ServerFile(config.ScopeUser) && d.found != nil {
			d.text, d.parsed = d.found, nil
			return &file
		}
	}
	return nil
}

// takeBack starts a plan by reverting the last one.
func (c *Client) takeBack(places config.Places) (*Plan, error) {
	if places.Home == "" {
		return nil, errors.New("there is no home folder in which to find clients; set HOME")
	}
	earlier, err := c.Record(places)
	p := &Plan{client: c, places: places, earlier: earlier}
	if earlier == nil {
		return p, err
	}
	for _, file := range earlier.Files {
		d := p.draft(file.Path)
		switch {
		case digest(d.found) == file.After:
			d.text = file.Backup
		case d.found != nil:
			for _, step := range slices.Backward(file.Changes) {
				p.edit(d, step.revert)
			}
		}
		d.Backup = d.text
	}
	return p, p.err
}

func (p *Plan) noteLimits() {
	if p.request.KeepTools && p.client.switchOff != nil {
		p.note("%s keeps its own shell and file tools, with which a model can walk round toolgate's rules.", p.client.Title)
	}
	if names := p.next.Launch.Variables; len(names) > 0 && p.client.reference == nil {
		p.note("%s passes on no variables. Set %s under \"env\" in %s.",
			p.client.Title, strings.Join(names, ", "), filepath.Join(p.places.ConfigDir, "settings.json"))
	}
	if file := p.file(0); strings.HasPrefix(file, p.places.Workspace+string(filepath.Separator)) {
		p.note("%s names this machine's paths; keep them out of git.", file)
	}
}

func (p *Plan) changesBy(step func(*Plan)) bool {
	before := p.describe()
	if step != nil {
		step(p)
	}
	return p.describe() != before
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// file is one of the client's files, by its place in their list.
func (p *Plan) file(index int) string { return p.client.files(p.places)[index] }

func (p *Plan) draft(path string) *draft {
	if at := slices.IndexFunc(p.drafts, func(d *draft) bool { return d.Path == path }); at >= 0 {
		return p.drafts[at]
	}
	text, err := readFile(path)
	p.err = cmp.Or(p.err, err)
	d := &draft{fileRecord: fileRecord{Path: path, Backup: text}, found: text, text: text}
	p.drafts = append(p.drafts, d)
	return d
}

// readFile returns nil if there is no file.
func readFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes):
		return nil, fmt.Errorf("%s is not a regular file of at most 64 MiB", path)
	}
	return os.ReadFile(path)
}

func (p *Plan) edit(d *draft, edit func(editor) error) {
	text, err := editText(d.Path, d.text, edit)
	if err != nil {
		p.err = cmp.Or(p.err, fmt.Errorf("%s: %w; nothing was changed", d.Path, err))
		return
	}
	d.text, d.parsed = text, nil
}

func (p *Plan) get(path string, key ...string) json.RawMessage {
	d := p.draft(path)
	if d.parsed == nil {
		scratch := *d
		p.edit(&scratch, func(e editor) error {
			d.parsed = e
			return nil
		})
	}
	if d.parsed == nil {
		return nil
	}
	return d.parsed.Get(key...)
}

// change makes a change, and returns it as it turned out.
func (p *Plan) change(path string, c change) change {
	d := p.draft(path)
	before := d.text
	if p.edit(d, c.apply); c.idle() {
		d.text = before
	} else {
		d.Changes = append(d.Changes, c)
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

// Idle reports whether everything is already as the plan would leave it.
func (p *Plan) Idle() bool {
	if p.earlier != nil && p.earlier.summary() == p.next.summary() {
		return p.earlier.Lapsed() == nil
	}
	return p.earlier == nil && p.next.Files == nil
}

// String shows the changes file by file, with secrets masked.
func (p *Plan) String() string {
	text := p.describe()
	for _, d := range p.drafts {
		if d.Changes == nil && !bytes.Equal(d.found, d.text) {
			text += d.Path + "\n  take back what init wrote\n"
		}
	}
	return text
}

func (p *Plan) describe() string {
	var text strings.Builder
	for _, d := range p.drafts {
		if d.Changes != nil {
			fmt.Fprintln(&text, d.Path)
		}
		for _, c := range d.Changes {
			fmt.Fprintln(&text, " ", &c)
		}
	}
	return text.String()
}
