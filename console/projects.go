package console

import (
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/toolgate/toolgate/gateway/audit"
)

// projectField is the parameter that names the project which a page is about.
const projectField = "project"

// Findings are what is amiss in a project's settings.
type Findings struct {
	// Broken says why they could not be reloaded.
	Broken string
	// Waiting are the project's entries that are not trusted, and Vanished its rules that hold though they were removed.
	Waiting, Vanished []string
	Mistakes          []string
}

// userState returns the person's rules and servers in the project that the page is about.
func (c *console) userState(v *visit) (UserState, error) {
	if !v.Team {
		if err := c.chooseProject(v); err != nil {
			return nil, err
		}
	}
	state, err := c.UserState(v.ctx, v.Person, v.Project)
	if err == nil {
		v.Findings = state.Findings()
	}
	return state, err
}

// chooseProject accepts only a folder in which toolgate has worked, since its settings will be loaded.
func (c *console) chooseProject(v *visit) error {
	records, err := c.Audit.Query(v.ctx, audit.Filter{}, recentCalls)
	if err != nil {
		return err
	}
	known := []string{v.firstProject, c.Workspace}
	for _, conversation := range summarize(records, c.Activity(v.Person), v.Waiting) {
		known = append(known, conversation.Project)
	}
	known = slices.DeleteFunc(known, func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
	v.Projects = slices.Compact(slices.Sorted(slices.Values(known)))
	v.Project = v.field(projectField)
	switch {
	case v.Project == "" && len(known) > 0:
		v.Project = known[0]
	case v.Project != "" && !slices.Contains(known, v.Project):
		v.status, v.Project = http.StatusNotFound, ""
		return errors.New("no agent has worked in that folder lately; run toolgate console there to open it")
	}
	return nil
}

// ProjectQuery is what an address needs to stay with the page's project. It is "" where none has been chosen.
func (v *visit) ProjectQuery() template.URL {
	if v.Project == "" {
		return ""
	}
	return template.URL("?" + url.Values{projectField: {v.Project}}.Encode())
}
