// Package notify provides the tools that reach the person: PushNotification and SendUserFile.
package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	family = "notify"

	maxMessage  = 200
	sendTimeout = 15 * time.Second
)

// Tools returns the family. settings gives an account's as they now are.
func Tools(settings func(*tool.Account) config.Notifications) []*tool.Tool {
	return []*tool.Tool{pushTool(settings), fileTool()}
}

type pushInput struct {
	Message string `json:"message" desc:"At most 200 characters"`
	Status  string `json:"status,omitempty"`
}

type pushResponse struct {
	Message string `json:"message"`
	Push    bool   `json:"pushSent"`
	Local   bool   `json:"localSent"`
}

func pushTool(settings func(*tool.Account) config.Notifications) *tool.Tool {
	spec := tool.Spec{
		Name: "PushNotification", Family: family, Deferred: true, OpenWorld: true,
		Description: "Get the attention of a user who is away, on their desktop or through their webhook: when long work has ended or needs them.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in pushInput) (*tool.Plan, error) {
		if strings.TrimSpace(in.Message) == "" || utf8.RuneCountInString(in.Message) > maxMessage {
			return nil, fmt.Errorf("the message must have 1 to %d characters", maxMessage)
		}
		// The user chose where it goes, so sending it is no effect to judge.
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			ctx, cancel := context.WithTimeout(ctx, sendTimeout)
			defer cancel()
			to, message := settings(call.Conversation.Account), termtext.Safe(in.Message)
			result := tool.Text("The notification was sent.")
			result.Response = tool.Respond(func() pushResponse { return pushResponse{in.Message, to.Webhook != "", to.Webhook == ""} })
			if to.Webhook != "" {
				return result, post(ctx, to, message)
			}
			if call.Conversation.Account.Remote() {
				return nil, errors.New("the notification was not sent: this server is remote, and its admin has set no notifications.webhook")
			}
			return result, show(ctx, call.Env, message)
		}}, nil
	})
}

// post keeps the webhook's address out of its errors: it is often the only secret.
func post(ctx context.Context, to config.Notifications, message string) error {
	address, err := url.Parse(to.Webhook)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return errors.New("the setting notifications.webhook is not an http or https URL")
	}
	contentType := "text/plain; charset=utf-8"
	isSlack := to.Format == "slack" || to.Format == "" && address.Host == "hooks.slack.com"
	if isSlack {
		contentType, message = "application/json", string(rawjson.Object{}.AddText("text", escapeMarkup(message)).Bytes())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Webhook, strings.NewReader(message))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Title", "toolgate")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the notification was not sent: %w", errors.Unwrap(err))
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the notification was not sent: notifications.webhook answered %s", response.Status)
	}
	return nil
}

// escapeMarkup keeps text from becoming a link or a mention, in Slack and on a Linux desktop.
func escapeMarkup(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

func show(ctx context.Context, env tool.Env, message string) error {
	argv := desktopCommand(message)
	if argv == nil {
		return errors.New("the notification was not sent: on this system it needs the setting notifications.webhook")
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.WaitDelay = env, time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("the notification was not sent (%w: %.200s); with no desktop, the user can set notifications.webhook", err, output)
	}
	return nil
}
