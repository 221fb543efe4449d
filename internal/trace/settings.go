package trace

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// defaultTimeout is shorter than OpenTelemetry's, since a command waits for its last batch before it exits.
const defaultTimeout = 3 * time.Second

// FromEnv reads OpenTelemetry's usual variables. It returns nil unless they name a collector.
func FromEnv(getenv func(string) string, log *slog.Logger) *Exporter {
	address := getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	if base := getenv("OTEL_EXPORTER_OTLP_ENDPOINT"); address == "" && base != "" {
		address = strings.TrimSuffix(base, "/") + "/v1/traces"
	}
	if address == "" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(getenv("OTEL_TRACES_EXPORTER"), "none") {
		return nil
	}
	option := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	if strings.EqualFold(option("PROTOCOL"), "grpc") {
		log.Warn("toolgate has no gRPC, and sends spans over OTLP/HTTP; OTEL_EXPORTER_OTLP_TRACES_ENDPOINT can name that port, usually 4318")
	}
	e := &Exporter{url: address, resource: pairs(getenv("OTEL_RESOURCE_ATTRIBUTES")), header: http.Header{"User-Agent": {"toolgate"}}, log: log}
	e.resource["service.name"] = cmp.Or(getenv("OTEL_SERVICE_NAME"), e.resource["service.name"], "toolgate")
	for name, value := range pairs(option("HEADERS")) {
		e.header.Set(name, value)
	}
	e.header.Set("Content-Type", "application/json")
	e.client.Timeout = defaultTimeout
	if milliseconds, err := strconv.ParseUint(option("TIMEOUT"), 10, 31); err == nil {
		e.client.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return e
}

// pairs reads a list such as "a=1,b=two%20words".
func pairs(list string) map[string]string {
	values := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		name, encoded, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		name = strings.TrimSpace(name)
		if err == nil && name != "" && value != "" {
			values[name] = value
		}
	}
	return values
}
