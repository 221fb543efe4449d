package clients

import (
	"maps"
	"slices"

	"github.com/toolgate/toolgate/config"
)

// Refresh works out how to make the client's entry pass on the variables that the servers now refer to. It
// changes nothing else. It returns nil if the entry does so already, is another project's, or is not as init left it.
func (c *Client) Refresh(places config.Places) (*Plan, error) {
	record, err := c.Record(places)
	if err != nil || record == nil {
		return nil, err
	}
	if record.Workspace != places.Workspace || record.Launch.URL != "" {
		return nil, nil
	}
	trial, err := c.planInPlace(places, record)
	if err != nil || slices.Equal(trial.next.Launch.Variables, record.Launch.Variables) {
		return nil, err
	}
	file := trial.file(0)
	changes := slices.Clone(record.Files[file])
	at := slices.IndexFunc(changes, func(c change) bool { return c.isEntry() && sameJSON(c.New, trial.get(file, c.Key...)) })
	if at < 0 {
		return nil, trial.err
	}
	next := *trial.next
	p := &Plan{client: c, places: places, earlier: record, next: &next, others: trial.others, inPlace: true}
	// A trial plan registers the client again, and only its entry is copied to the real plan.
	c.register(trial, next.Launch)
	for _, made := range trial.draft(file).changes {
		if slices.Equal(made.Key, changes[at].Key) {
			p.set(file, made.New, made.Key...)
			changes[at].New = made.New
		}
	}
	next.Files = maps.Clone(record.Files)
	next.Files[file] = changes
	if trial.err != nil {
		return nil, trial.err
	}
	p.noteVariables()
	return p, p.finish()
}

// MissingVariables names the variables that servers have come to refer to since a record's entry was written.
func (c *Client) MissingVariables(places config.Places, record *Record) ([]string, error) {
	if record.Launch.URL != "" {
		return nil, nil
	}
	p, err := c.planInPlace(config.FindPlaces(record.Workspace, places.StateDir), record)
	if err != nil {
		return nil, err
	}
	return without(p.next.Launch.Variables, record.Launch.Variables), nil
}

// planInPlace starts a plan from the files as they are, with a record's launch and today's variables.
func (c *Client) planInPlace(places config.Places, record *Record) (p *Plan, err error) {
	p = &Plan{client: c, places: places, earlier: record, next: new(*record), inPlace: true}
	p.request.Config, err = config.Load(places, config.Flags{})
	if err != nil {
		return nil, err
	}
	p.others, err = c.otherRecords(places)
	if err != nil {
		return nil, err
	}
	p.next.Launch.Variables = p.variables(record.Launch, slices.Contains(record.Launch.Variables, searchKey))
	return p, p.err
}
