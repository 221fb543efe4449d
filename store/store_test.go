package store

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestManyOpenOneNewDatabase(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a folder? #é%20")
	var opening sync.WaitGroup
	for range 8 {
		opening.Go(func() {
			s := New(dir)
			defer s.Close()
			db, err := s.DB(t.Context())
			if err == nil {
				_, err = db.Exec(`DELETE FROM approvals`)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
}

func TestANewerSchemaIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := New(dir)
	db, err := s.DB(t.Context())
	if err == nil {
		_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	}
	s.Close()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := New(dir).DB(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade toolgate") {
		t.Errorf("got %v", err)
	}
}
