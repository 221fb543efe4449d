package clients

import (
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// This file has init choose a project's permission mode. The choice is kept with the project's trust and in no
// settings file, so that every command agrees on it and any mode that the user sets, now or later, wins.

func (p *Plan) chooseMode() {
	if !p.request.Config.NamesMode {
		p.next.Mode = string(tool.ModeContained)
	}
}

func (p *Plan) concernsMode() bool {
	return p.earlier != nil && p.earlier.Mode != "" || p.next != nil && p.next.Mode != ""
}

// modeWith is the mode that the project's records choose, if the client's is this one, which may be nil.
func (p *Plan) modeWith(record *Record) string {
	return chosenMode(p.places.Workspace, append(slices.Clip(p.others), record))
}

func chosenMode(workspace string, records []*Record) string {
	for _, r := range records {
		if r != nil && r.Workspace == workspace && r.Mode != "" {
			return r.Mode
		}
	}
	return ""
}

// releaseMode takes the mode from the project that a client with one entry for all projects was set up for until now.
func (p *Plan) releaseMode() error {
	if p.earlier == nil || p.earlier.Mode == "" || p.earlier.Workspace == p.places.Workspace {
		return nil
	}
	left := p.places
	left.Workspace = p.earlier.Workspace
	return config.UpdateTrust(left, func(t *config.Trust) { t.Mode = chosenMode(left.Workspace, p.others) })
}

// modeChange describes what the plan does to the mode, or is "".
func (p *Plan) modeChange() string {
	before, after := p.modeWith(p.earlier), p.modeWith(p.next)
	switch {
	case before == after:
		return ""
	case after == "":
		return "This project's mode\n  - " + before + "\n"
	}
	return "This project's mode, until you set permissions.defaultMode\n  + " + after +
		": edits and sandboxed commands run unasked and can be undone, and the network asks\n"
}
