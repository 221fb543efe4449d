package console

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
)

const callsPerPage = 50

type callsPage struct {
	Filter  audit.Filter
	Records []*audit.Record
	// Older is the address of the next page, if there is one.
	Older string
}

// Outcomes are those that can be searched for.
func (callsPage) Outcomes() []audit.Outcome {
	return []audit.Outcome{audit.Running, audit.OK, audit.Failed, audit.Refused, audit.Invalid, audit.Cancelled}
}

func (c *console) listCalls(v *visit) (err error) {
	h := callsPage{Filter: audit.Filter{Text: v.field("q"), Tool: v.field("tool"), Outcome: v.field("outcome"), Account: v.owner()}}
	if v.Person.Admin {
		h.Filter.Account = v.field("user")
	}
	if h.Filter.Before, err = time.Parse(time.RFC3339Nano, cmp.Or(v.field("before"), "0001-01-01T00:00:00Z")); err != nil {
		return errors.New("before must be a time such as 2027-01-31T12:00:00Z")
	}
	if err := h.Filter.Check(); err != nil {
		return err
	}
	if h.Records, err = c.Audit.Query(v.ctx, h.Filter, callsPerPage); err != nil {
		return err
	}
	slices.Reverse(h.Records)
	if len(h.Records) == callsPerPage {
		query := v.req.URL.Query()
		query.Set("before", h.Records[callsPerPage-1].Time.UTC().Format(time.RFC3339Nano))
		h.Older = (&url.URL{Path: v.Base + "/calls", RawQuery: query.Encode()}).String()
	}
	return v.show("calls", "Calls", h)
}
