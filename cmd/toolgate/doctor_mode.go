package main

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/app"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
)

const howToContain = `set permissions.defaultMode to "contained"`

// diagnoseMode says whether mode contained works here or, if another is in use, what it would have saved this week.
func (r *report) diagnoseMode(a *app.App) {
	caveat := a.Owner.Rules().Policy.ContainedCaveat(sandbox.Enforcement())
	isContained := a.Config().Permissions.DefaultMode == string(tool.ModeContained)
	switch {
	case isContained && caveat != "":
		r.add(levelWarn, "mode", caveat, "docs/sandbox.md says what it needs")
	case isContained:
		r.add(levelOK, "mode", "contained: local work runs unasked, and the network is closed until a person opens it", "")
	case caveat == "":
		lastWeek := audit.Filter{Since: time.Now().AddDate(0, 0, -7)}
		savings, _ := historyOf(a, lastWeek).ContainedSavings(context.Background()) // the log has a check of its own
		if savings.Saved > 0 {
			r.add(levelOK, "mode", "in the last week: "+savings.String()+" To use it, "+howToContain+".", "")
		}
	}
}
