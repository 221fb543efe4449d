package audit

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/toolgate/toolgate/store"
)

func TestFilesAndDatabaseAnswerAlike(t *testing.T) {
	database := store.New(t.TempDir())
	defer database.Close()
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	for name, log := range map[string]*Log{"files": New(t.TempDir()), "database": NewShared(database)} {
		for i := range pageRows + 500 {
			record := &Record{ID: fmt.Sprint(i), Time: start.Add(time.Duration(i) * time.Second), Account: fmt.Sprint("user", i%2), Tool: fmt.Sprint("tool", i%700), Outcome: OK}
			if err := log.Finish(record); err != nil {
				t.Fatal(err)
			}
		}
		log.Close()
		for _, c := range []struct {
			filter Filter
			limit  int
			want   string
		}{
			{Filter{}, 2, "1498 1499 "},
			{Filter{Account: "user0"}, 2, "1496 1498 "},
			{Filter{Tool: "TOOL3"}, 0, "3 703 1403 "},
			{Filter{Since: start.Add(5 * time.Second), Before: start.Add(7 * time.Second)}, 9, "5 6 "},
		} {
			records, err := log.Query(t.Context(), c.filter, c.limit)
			got := ""
			for _, r := range records {
				got += r.ID + " "
			}
			if err != nil || got != c.want {
				t.Errorf("%s, %+v: %q, %v", name, c.filter, got, err)
			}
		}
	}
}

func TestFollowingADatabaseSeesACallEnd(t *testing.T) {
	database := store.New(t.TempDir())
	defer database.Close()
	log, record := NewShared(database), &Record{Time: time.Now(), Tool: "Bash"}
	if err := log.Begin(record); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var seen []Outcome
	err := log.Follow(ctx, func(r *Record) {
		seen = append(seen, r.Outcome)
		if r.Outcome == OK {
			cancel()
		}
	}, func() {
		record.Outcome = OK
		_ = log.Finish(record)
	})
	if err != nil || fmt.Sprint(seen) != "[running ok]" {
		t.Errorf("%v, %v", seen, err)
	}
}
