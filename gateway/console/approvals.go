package console

import (
	"errors"
	"net/http"
	"slices"

	"github.com/toolgate/toolgate/gateway/approval"
)

// card is an approval as one person sees it.
type card struct {
	*approval.Approval
	Answerable bool
}

func (c *console) listApprovals(v *visit) error {
	pending, err := c.Approvals.Concerning(v.ctx, v.owner())
	if err != nil {
		return err
	}
	var cards []card
	only := v.req.PathValue("id")
	for _, a := range pending {
		answerable := a.AnswerableBy(v.Person) || !v.Team && a.Approvers == nil
		if (answerable || !v.Team || a.Principal == v.Person.Name) && (only == "" || only == a.ID) {
			cards = append(cards, card{a, answerable})
		}
	}
	if only != "" && cards == nil {
		v.status = http.StatusNotFound
		return errors.New("this call does not wait for you: it has been settled, has expired, or is someone else's to answer")
	}
	return v.show("approvals", "Approvals", cards)
}

func (c *console) settle(v *visit) (err error) {
	id, verdict := v.req.PathValue("id"), approval.Verdict(v.field("verdict"))
	switch {
	case !slices.Contains([]approval.Verdict{approval.Once, approval.Session, approval.Always, approval.Denied}, verdict):
		return errors.New("the answer must be once, session, always or denied")
	case v.Team:
		err = c.Approvals.SettleAs(v.ctx, id, verdict, v.Person)
	default:
		err = c.Approvals.Settle(v.ctx, id, verdict, v.Person.Name)
	}
	if err != nil {
		v.status = http.StatusConflict
		return err
	}
	return v.redirect(home)
}
