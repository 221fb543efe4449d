package task

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/store"
)

func TestOneTasksBlockersAreFoundWithoutReadingTheList(t *testing.T) {
	db := store.New(t.TempDir())
	defer db.Close()
	for _, query := range []string{blockersOfOne, openBlockersOfOne} {
		err := db.Each(t.Context(), func(row *sql.Rows) error {
			var step string
			err := row.Scan(new(int), new(int), new(int), &step)
			if strings.HasPrefix(step, "SCAN") || strings.HasSuffix(step, "list=?)") {
				t.Errorf("%s\ntakes the step %s", query, step)
			}
			return err
		}, "EXPLAIN QUERY PLAN "+query, "ada", "list", 1)
		if err != nil {
			t.Fatal(err)
		}
	}
}
