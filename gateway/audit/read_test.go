package audit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/internal/rawjson"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func logOf(t *testing.T, records ...*Record) *Log {
	log := New(t.TempDir())
	t.Cleanup(log.Close)
	for _, record := range records {
		if err := log.Finish(record); err != nil {
			t.Fatal(err)
		}
	}
	return log
}

func TestPagingMissesNoCallThatASlowOneOverlaps(t *testing.T) {
	start := time.Now().Add(-time.Hour)
	call := func(second, lasting int) *Record {
		return &Record{ID: fmt.Sprint(second), Time: start.Add(time.Duration(second) * time.Second), DurationMS: float64(lasting * 1000), Outcome: OK}
	}
	log := logOf(t, call(1, 0), call(2, 0), call(3, 0), call(4, 0), call(0, 5))
	var pages []string
	for filter := (Filter{}); ; {
		records, err := log.Query(t.Context(), filter, 2)
		if err != nil || len(records) == 0 {
			break
		}
		pages, filter.Before = append(pages, records[0].ID+records[len(records)-1].ID), records[0].Time
	}
	if fmt.Sprint(pages) != "[34 12 00]" {
		t.Errorf("the pages span %v", pages)
	}
}

func TestAQueryHoldsOnlySoMuch(t *testing.T) {
	log := logOf(t, &Record{Outcome: OK})
	line := `{"v":1,"outcome":"ok"}` + strings.Repeat(" ", 1<<20) + "\n"
	if err := os.WriteFile(filepath.Join(log.dir, currentName), []byte(strings.Repeat(line, 65)), 0o600); err != nil {
		t.Fatal(err)
	}
	if records, err := log.Query(t.Context(), Filter{}, 3); len(records) != 3 {
		t.Errorf("%d records, %v", len(records), err)
	}
	if _, err := log.Query(t.Context(), Filter{}, 0); err == nil || !strings.Contains(err.Error(), "--since") {
		t.Errorf("got %v", err)
	}
}

func TestNoFieldMakesAHugeLine(t *testing.T) {
	huge := strings.Repeat("é", 1<<20)
	if line := (&Record{Tool: huge, Reason: huge, Rule: huge, Conversation: huge}).appendLine(nil, newMasker(nil)); len(line) > 5*maxFieldBytes {
		t.Errorf("the line has %d bytes", len(line))
	}
}

func TestFollowingOutlastsRotations(t *testing.T) {
	log, slow := logOf(t), &Record{ID: "slow", Time: time.Now()}
	if err := log.Begin(slow); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var seen []string
	err := log.Follow(ctx, func(r *Record) {
		switch seen = append(seen, r.ID); {
		case r.ID == "c":
			slow.Outcome = OK
			_ = log.Finish(slow)
		case r.ID == "slow" && r.Outcome == OK:
			cancel()
		}
	}, func() {
		log.Configure(Limits{FileBytes: 1}, nil)
		for _, id := range []string{"a", "b", "c"} {
			_ = log.Finish(&Record{ID: id, Time: time.Now(), Outcome: OK})
		}
	})
	if err != nil || fmt.Sprint(seen) != "[slow a b c slow]" {
		t.Errorf("%v, %v", seen, err)
	}
}

// FuzzPrefilter checks that the short cut drops no line that the filter would pass.
func FuzzPrefilter(f *testing.F) {
	f.Add("Bash", "b*", "ana", "echo <a> \"b\"\n", `> "b`)
	f.Add(`a"b`, `A"B`, "é\xff", "x", "x\n")
	f.Add("", "*", "", "", "command")
	f.Fuzz(func(t *testing.T, name, glob, user, command, text string) {
		line := (&Record{Time: time.Now(), Tool: name, Account: user, Input: rawjson.Object{}.AddText("command", command).Bytes()}).appendLine(nil, newMasker(nil))
		record, err := decodeLine("", line)
		if record == nil {
			t.Fatalf("%q: %v", line, err)
		}
		for _, filter := range []Filter{{Tool: glob}, {Account: record.Account}, {Text: text}, {Before: record.Time.Add(1)}} {
			if filter.Matches(record) && !newPrefilter(&filter).mayMatch(line) {
				t.Fatalf("%+v drops %q", filter, line)
			}
		}
	})
}
