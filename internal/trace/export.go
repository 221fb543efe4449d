package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	batchDelay = time.Second
	// maxWaiting bounds the spans that wait for a slow collector. Later ones are dropped.
	maxWaiting = 8192
)

// Exporter sends spans in batches over OTLP/HTTP.
type Exporter struct {
	url, service string
	header       http.Header
	log          *slog.Logger
	sending      sync.Mutex // held for each batch; guards failing
	failing      bool

	mu      sync.Mutex // guards waiting
	waiting []wireSpan
}

// FromEnv reads OpenTelemetry's usual variables. It returns nil unless they name a collector.
func FromEnv(getenv func(string) string, log *slog.Logger) *Exporter {
	address := getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	if base := getenv("OTEL_EXPORTER_OTLP_ENDPOINT"); address == "" && base != "" {
		address = strings.TrimSuffix(base, "/") + "/v1/traces"
	}
	if address == "" || getenv("OTEL_SDK_DISABLED") == "true" || getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil
	}
	e := &Exporter{url: address, service: cmp.Or(getenv("OTEL_SERVICE_NAME"), "toolgate"), log: log, header: http.Header{"Content-Type": {"application/json"}}}
	for pair := range strings.SplitSeq(getenv("OTEL_EXPORTER_OTLP_HEADERS"), ",") {
		name, encoded, _ := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(encoded); err == nil && value != "" {
			e.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return e
}

func (e *Exporter) add(span wireSpan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.waiting) == 0 {
		time.AfterFunc(batchDelay, e.Flush)
	}
	if len(e.waiting) < maxWaiting {
		e.waiting = append(e.waiting, span)
	}
}

// Flush sends the spans that wait.
func (e *Exporter) Flush() {
	e.sending.Lock()
	defer e.sending.Unlock()
	e.mu.Lock()
	spans := e.waiting
	e.waiting = nil
	e.mu.Unlock()
	if len(spans) == 0 {
		return
	}
	err := e.send(spans)
	if err != nil && !e.failing {
		e.log.Warn("spans are being dropped", "error", err)
	}
	e.failing = err != nil
}

func (e *Exporter) send(spans []wireSpan) error {
	// Neither can fail to encode.
	resource, _ := json.Marshal(wireAttributes(map[string]string{"service.name": e.service}))
	list, _ := json.Marshal(spans)
	body := fmt.Appendf(nil, `{"resourceSpans":[{"resource":{"attributes":%s},"scopeSpans":[{"scope":{"name":"toolgate"},"spans":%s}]}]}`, resource, list)
	request, err := http.NewRequest(http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = e.header
	response, err := (&http.Client{Timeout: 3 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode/100 != 2 {
		return fmt.Errorf("the collector answered %s", response.Status)
	}
	return nil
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
			attribute.Value.Text = value
			attributes = append(attributes, attribute)
		}
	}
	return attributes
}
