package console

import (
	"errors"
	"net/http"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/internal/secret"
	"github.com/toolgate/toolgate/team"
)

// The admins' list shows so many approvals, and so many lines of each.
const (
	maxWaitingShown = 200
	maxWaitingLines = 6
)

type waitingPage struct {
	Approvals []waitingCard
	More      int
}

// waitingCard is an approval with the start of its preview.
type waitingCard struct {
	*approval.Approval
	Start []previewLine
}

// listAllApprovals shows an admin what waits across the team, oldest first.
func (c *console) listAllApprovals(v *visit) error {
	var page waitingPage
	masker := secret.NewMasker(nil, secret.AllPatterns)
	err := c.Approvals.Concerning(v.ctx, "", func(a *approval.Approval) {
		if len(page.Approvals) == maxWaitingShown {
			page.More++
			return
		}
		a.Preview = masker.Text(a.Preview)
		lines := c.previewLines(a)
		if len(lines) > maxWaitingLines {
			lines = append(lines[:maxWaitingLines], previewLine{Text: "…"})
		}
		page.Approvals = append(page.Approvals, waitingCard{a, lines})
	})
	if err != nil {
		return err
	}
	return v.show("waiting", "Waiting approvals", page)
}

// denyForUser refuses anyone's call. An admin cannot allow one.
func (c *console) denyForUser(v *visit) error {
	v.Back = "/users/approvals"
	pending, err := c.Approvals.Get(v.ctx, v.field("id"))
	if err == nil {
		err = c.admin(v).Record("deny-approval", team.Details{User: pending.Account, ID: pending.ID}, func() error {
			return c.Approvals.Answer(v.ctx, pending.ID, approval.Answer{Verdict: approval.Denied}, v.Person.Name)
		})
	}
	if errors.Is(err, approval.ErrNotPending) {
		v.status = http.StatusConflict
		return errors.New("that call no longer waits: it has been answered, or has expired")
	}
	if err != nil {
		return err
	}
	return c.finish(v, v.Back, notice{Text: "The call of " + pending.Account + " is denied."})
}
