package approval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/toolgate/toolgate/tool"
)

const webhookTimeout = 10 * time.Second

// summons is a webhook's body. It leaves out the input, which can hold what a chat room should not see.
type summons struct {
	Version int       `json:"version"`
	Text    string    `json:"text"`
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Tool    string    `json:"tool"`
	Groups  []string  `json:"groups"`
	URL     string    `json:"url,omitempty"`
	Expires time.Time `json:"expires"`
}

// Summon tells a webhook that the approval waits at link, which may be "".
// Its errors leave out the webhook's address: that is often the only secret.
func (a *Approval) Summon(ctx context.Context, webhook, link string) error {
	text := fmt.Sprintf("%s wants to use %s, which needs %s: %s", a.Account, a.Tool, a.Approver(), cmp.Or(link, "approval "+a.ID))
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text) // chat rooms read these as markup
	body := tool.JSON(summons{1, text, a.ID, a.Account, a.Tool, a.Approvers, link, a.Expires})
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
