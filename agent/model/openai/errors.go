package openai

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// requestError explains a request that got no stream. response is nil if the server was not reached.
func requestError(info model.Info, response *http.Response, err error) error {
	if response == nil || response.StatusCode < http.StatusBadRequest {
		return fmt.Errorf("reaching %s: %w", info, err)
	}
	body, _ := io.ReadAll(response.Body) // the status is still worth telling
	return model.StatusError(info, "OPENAI_API_KEY", response.StatusCode, errorMessage(body))
}

// streamError explains a stream that ended before its reply did. cause may be nil.
func streamError(info model.Info, cause error) error {
	if sent, ok := errors.AsType[*ssestream.StreamError](cause); ok {
		return replyError(info, sent.Event.Data)
	}
	return model.StreamError(cause)
}

// replyError explains an error that came inside a stream.
func replyError(info model.Info, event []byte) error {
	if rawjson.Check(event) != nil {
		return model.ReplyError(info, string(event), false)
	}
	// OpenRouter's code is the status that the request would have had. OpenAI's is a word.
	status, _ := strconv.Atoi(string(rawjson.Get(event, "error", "code")))
	mayPass := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	isRequestsFault := status/100 == 4 && !mayPass
	isRefused := slices.Contains([]string{"invalid_prompt", "insufficient_quota"}, rawjson.Text(event, "error", "code"))
	return model.ReplyError(info, errorMessage(event), isRequestsFault || isRefused)
}

// errorMessage also reads the shapes that other servers and proxies use, of which the SDK keeps nothing.
func errorMessage(data []byte) string {
	data = bytes.TrimSpace(data)
	if rawjson.Check(data) != nil {
		return string(data)
	}
	if listed := slices.Collect(rawjson.Elements(data)); len(listed) > 0 { // as Gemini does
		data = listed[0]
	}
	message := cmp.Or(rawjson.Text(data, "error", "message"), rawjson.Text(data, "error"), rawjson.Text(data, "message"), string(data))
	if code := cmp.Or(rawjson.Text(data, "error", "code"), rawjson.Text(data, "code")); code != "" {
		message = code + ": " + message
	}
	// OpenRouter's own message says only that a provider failed. The provider's follows, as JSON or in a string.
	raw := rawjson.Get(data, "error", "metadata", "raw")
	if rawjson.IsString(raw) {
		return message + ": " + errorMessage([]byte(rawjson.Text(raw)))
	}
	if rawjson.IsObject(raw) {
		return message + ": " + errorMessage(raw)
	}
	return message
}
