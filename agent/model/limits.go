package model

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// MaxRetries is how often a provider repeats a request that was turned away for now.
const MaxRetries = 5

// These are far above what a model can write within its output limit. They end a server that has none.
const (
	maxReplyBytes  = 4 << 20
	maxReplyEvents = 300_000
	maxReplyBlocks = 1000
	maxStreamBytes = 128 << 20
	maxErrorBytes  = 1 << 20
)

// maxRetryWait is the longest Retry-After that is waited for. A longer one is reported as an error.
const maxRetryWait = 2 * time.Minute

// ErrEndless is a reply past the limits above. The request is not repeated.
var ErrEndless = errors.New(`the model's reply does not end; set maxOutputTokens in the "models" setting, or ask for less at once`)

// Size is how much of a reply has come.
type Size struct{ events, bytes int }

// Add counts an event with that many bytes of content, after which the reply has that many blocks.
func (s *Size) Add(bytes, blocks int) error {
	s.events++
	s.bytes += bytes
	if s.events > maxReplyEvents || s.bytes > maxReplyBytes || blocks > maxReplyBlocks {
		return fmt.Errorf("%w (the limits are %d MB, %d events and %d calls)", ErrEndless, maxReplyBytes>>20, maxReplyEvents, maxReplyBlocks)
	}
	return nil
}

// Bound is middleware for both SDKs, which would read any amount, and wait for as long as they are told.
func Bound(request *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	response, err := next(request)
	if err != nil {
		return response, err
	}
	limit := int64(maxStreamBytes)
	if response.StatusCode >= http.StatusBadRequest {
		limit = maxErrorBytes
	}
	response.Body = http.MaxBytesReader(nil, response.Body, limit)
	if retryWait(response.Header) > maxRetryWait.Seconds() {
		response.Header.Set("X-Should-Retry", "false")
	}
	return response, nil
}

// RetryReporter tells of the first time that a request is turned away, since the SDKs repeat it in silence.
type RetryReporter struct{ report func(cause string) }

// RetryReporter returns a new one, for one sending of the request.
func (r Request) RetryReporter() *RetryReporter { return &RetryReporter{r.Retrying} }

// Watch is middleware for both SDKs.
func (r *RetryReporter) Watch(request *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	response, err := next(request)
	if r.report == nil || request.Context().Err() != nil {
		return response, err
	}
	if cause := retryCause(response, err); cause != "" {
		r.report(cause)
		r.report = nil
	}
	return response, err
}

func retryCause(response *http.Response, err error) string {
	if err != nil {
		return "cannot be reached"
	}
	isBusy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
	isFinal := response.Header.Get("X-Should-Retry") == "false" || retryWait(response.Header) > maxRetryWait.Seconds()
	if !isBusy || isFinal {
		return ""
	}
	return fmt.Sprintf("is busy or failing (status %d)", response.StatusCode)
}

func retryWait(header http.Header) (seconds float64) {
	if milliseconds, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		return milliseconds / 1000
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at).Seconds()
	}
	seconds, _ = strconv.ParseFloat(header.Get("Retry-After"), 64) // most responses have none
	return seconds
}

// StreamError explains a stream that ended before its reply did. cause may be nil.
func StreamError(cause error) error {
	if _, over := errors.AsType[*http.MaxBytesError](cause); over {
		return fmt.Errorf("%w (the limit is a stream of %d MB)", ErrEndless, maxStreamBytes>>20)
	}
	if errors.Is(cause, bufio.ErrTooLong) {
		return fmt.Errorf("%w (one event is over the limit of %d MB)", ErrEndless, maxReplyBytes>>20)
	}
	if cause == nil {
		cause = errors.New("the stream ended early")
	}
	return fmt.Errorf("%w: %w", ErrBroken, cause)
}
