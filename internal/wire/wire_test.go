package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"x",` + "\r\n" + `"arguments":{}}}`, `{"jsonrpc":"2.0","id":"a","result":{}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":1}}`, `{"id":7,`, `{"method":"x","params":{"id":1`, `[1]`, `{"jsonrpc":"2.0","id":1.5,"method":"x"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, problem := Parse(data)
		if problem != nil {
			m = *Response(m.ID, nil, problem)
		}
		line := m.Encode()
		again, problem := Parse(line)
		if problem != nil || bytes.ContainsAny(line, "\r\n") || rawjson.Canonical(again.Params) != rawjson.Canonical(m.Params) {
			t.Fatalf("%q became %q: %v", data, line, problem)
		}
	})
}

func TestAnOverlongLineKeepsItsID(t *testing.T) {
	padding := strings.Repeat("x", 10_000)
	lines := NewReader(strings.NewReader(`{"id":1,"params":{"a":"`+padding+`"}}`+"\n"+`{"params":{"id":9,"a":"`+padding+`"},"id":"two"}`+"\nshort"), 64, 2000)
	for _, want := range []string{`1`, `"two"`} {
		if line, err := lines.Line(); !errors.Is(err, ErrTooLong) || string(SalvageID(line)) != want {
			t.Errorf("got id %s, %v", SalvageID(line), err)
		}
	}
	if line, err := lines.Line(); string(line) != "short" || err != nil {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestEvents(t *testing.T) {
	events := NewReader(strings.NewReader(": hello\r\n\r\nid: 7\r\nretry: 50\r\nevent:message\r\ndata: {\r\ndata: }\r\n\r\ndata: cut"), 64, 2000)
	event, err := events.Event()
	if err != nil || event.ID != "7" || event.Retry != 50*time.Millisecond || event.Name != "message" || string(event.Data) != "{\n}" {
		t.Errorf("got %+v, %v", event, err)
	}
	if _, err := events.Event(); !errors.Is(err, io.EOF) {
		t.Errorf("an event with no end gave %v", err)
	}
}

func TestHeadersCarryAnyText(t *testing.T) {
	for _, value := range []string{"plain", " padded ", "é", "a\r\nX-Injected: b", "=?base64?eA==?="} {
		if encoded := EncodeHeader(value); !HeaderSays([]string{encoded}, value) || strings.ContainsAny(encoded, "\r\né") {
			t.Errorf("%q became %q", value, encoded)
		}
	}
}

// Events do not depend on how the bytes arrive.
func FuzzEvents(f *testing.F) {
	f.Add(": hello\r\nid: 1\r\nevent: message\r\nretry: 5\r\ndata: {\r\ndata: }\r\n\r\ndata\n\n")
	read := func(r io.Reader, buffer int) (all []string) {
		for events := NewReader(r, buffer, 1<<20); ; {
			event, err := events.Event()
			if err != nil {
				return all
			}
			all = append(all, fmt.Sprint(event))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if whole, dripped := read(strings.NewReader(text), 4096), read(iotest.OneByteReader(strings.NewReader(text)), 16); !slices.Equal(whole, dripped) {
			t.Errorf("got %v at once, and %v byte by byte", whole, dripped)
		}
	})
}
