// Package trace gives each call an OpenTelemetry span, and sends the spans to a collector.
//
// It speaks OTLP's JSON itself: one kind of span is all that is needed, and the SDK's
// exporter would add to the start-up of every process, tracing or not.
package trace

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"
)

type parentKey struct{}

// WithParent has spans continue a W3C traceparent. One that is not valid is ignored.
func WithParent(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	parts := strings.SplitN(traceparent, "-", 5)
	if len(parts) < 4 {
		return ctx
	}
	version, traceID, parentID, flags := parts[0], parts[1], parts[2], parts[3]
	// A later version may add fields, which are dropped, and so are flags that this version does not know.
	const knownFlags = 0b11
	validVersion := isHex(version, 2) && version != "ff"
	validLength := len(parts) == 4 || version != "00"
	validFields := isID(traceID, 32) && isID(parentID, 16) && isHex(flags, 2)
	if !validVersion || !validLength || !validFields {
		return ctx
	}
	kept := hexDigits[strings.IndexByte(hexDigits, flags[1])&knownFlags]
	return context.WithValue(ctx, parentKey{}, "00-"+traceID+"-"+parentID+"-0"+string(kept))
}

const hexDigits = "0123456789abcdef"

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, hexDigits) == ""
}

func isID(text string, length int) bool { return isHex(text, length) && strings.Trim(text, "0") != "" }

// Parent is the traceparent to pass on, or "".
func Parent(ctx context.Context) string {
	traceparent, _ := ctx.Value(parentKey{}).(string)
	return traceparent
}

// Span is a piece of work under way.
type Span struct {
	exporter            *Exporter
	trace, id, parentID string
	sampled             bool
	started             time.Time
}

// Start begins a span under the context's parent, or a new trace.
func (e *Exporter) Start(ctx context.Context) (context.Context, *Span) {
	s, flags := &Span{exporter: e, trace: randomID(16), id: randomID(8), started: time.Now()}, "01"
	if parts := strings.Split(Parent(ctx), "-"); len(parts) == 4 {
		s.trace, s.parentID, flags = parts[1], parts[2], parts[3]
	}
	s.sampled = strings.IndexByte(hexDigits, flags[1])&1 == 1
	return context.WithValue(ctx, parentKey{}, "00-"+s.trace+"-"+s.id+"-"+flags), s
}

func randomID(size int) string {
	id := make([]byte, size)
	_, _ = rand.Read(id) // it cannot fail
	return hex.EncodeToString(id)
}

// End finishes the span. Attributes with no value are left out.
func (s *Span) End(name string, failed bool, attributes map[string]string) {
	if !s.sampled {
		return
	}
	const serverKind, errorStatus = 2, 2
	ended := wireSpan{
		Trace: s.trace, ID: s.id, Parent: s.parentID, Name: clip(name), Kind: serverKind,
		Start: s.started.UnixNano(), End: time.Now().UnixNano(), Attributes: wireAttributes(attributes),
	}
	if failed {
		ended.Status.Code = errorStatus
	}
	s.exporter.add(ended)
}
