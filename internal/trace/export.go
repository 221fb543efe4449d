package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/termtext"
)

const (
	batchDelay = time.Second
	maxBackoff = 30 * time.Second
	// maxWaiting bounds the spans that wait for a slow collector. Later ones are dropped.
	maxWaiting = 8192
	// maxTextBytes bounds a name or an attribute, which a caller may have chosen.
	maxTextBytes = 256
)

// Exporter sends spans in batches over OTLP/HTTP.
type Exporter struct {
	url      string
	resource map[string]string
	header   http.Header
	client   http.Client
	log      *slog.Logger
	sending  sync.Mutex // held for each batch; guards failing
	failing  bool

	mu sync.Mutex // guards the fields below
	// waiting keeps a batch until the collector has taken or rejected it.
	waiting   []wireSpan
	scheduled bool
}

func (e *Exporter) add(span wireSpan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.waiting) < maxWaiting {
		e.waiting = append(e.waiting, span)
	}
	if !e.scheduled {
		e.schedule(batchDelay)
	}
}

// schedule has batches sent until none waits, ever less often while the collector is away. It needs e.mu.
func (e *Exporter) schedule(delay time.Duration) {
	e.scheduled = true
	time.AfterFunc(delay-rand.N(delay/4), func() {
		next := batchDelay
		if retry := e.flush(); retry {
			next = min(2*delay, maxBackoff)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.scheduled = false
		if len(e.waiting) > 0 {
			e.schedule(next)
		}
	})
}

// Flush tries once to send the spans that wait.
func (e *Exporter) Flush() { e.flush() }

func (e *Exporter) flush() (retry bool) {
	e.sending.Lock()
	defer e.sending.Unlock()
	e.mu.Lock()
	spans := e.waiting
	e.mu.Unlock()
	if len(spans) == 0 {
		return false
	}
	retry, err := e.send(spans)
	if err != nil && !e.failing {
		e.log.Warn("spans do not reach the collector", "error", err)
	}
	e.failing = err != nil
	if !retry {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.waiting = append([]wireSpan(nil), e.waiting[len(spans):]...)
	}
	return retry
}

// send also reports whether a failure is of the kind that OTLP has clients try again.
func (e *Exporter) send(spans []wireSpan) (retry bool, err error) {
	// Neither can fail to encode.
	resource, _ := json.Marshal(wireAttributes(e.resource))
	list, _ := json.Marshal(spans)
	body := fmt.Appendf(nil, `{"resourceSpans":[{"resource":{"attributes":%s},"scopeSpans":[{"scope":{"name":"toolgate"},"spans":%s}]}]}`, resource, list)
	request, err := http.NewRequest(http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header = e.header
	response, err := e.client.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection is used again
	if response.StatusCode/100 == 2 {
		return false, nil
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		retry = true
	}
	return retry, fmt.Errorf("the collector answered %s", response.Status)
}

// clip copies, so that a span that waits keeps no long text alive.
func clip(text string) string {
	kept, _ := termtext.Clip(text, maxTextBytes)
	return strings.Clone(kept)
}

type wireSpan struct {
	Trace      string          `json:"traceId"`
	ID         string          `json:"spanId"`
	Parent     string          `json:"parentSpanId,omitempty"`
	Name       string          `json:"name"`
	Kind       int             `json:"kind"`
	Start      int64           `json:"startTimeUnixNano,string"`
	End        int64           `json:"endTimeUnixNano,string"`
	Attributes []wireAttribute `json:"attributes"`
	Status     struct {
		Code int `json:"code"`
	} `json:"status"`
}

type wireAttribute struct {
	Key   string `json:"key"`
	Value struct {
		Text string `json:"stringValue"`
	} `json:"value"`
}

func wireAttributes(values map[string]string) (attributes []wireAttribute) {
	for key, value := range values {
		if value != "" {
			attribute := wireAttribute{Key: key}
			attribute.Value.Text = clip(value)
			attributes = append(attributes, attribute)
		}
	}
	return attributes
}
