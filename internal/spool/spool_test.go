package spool

import (
	"os"
	"testing"
	"time"
)

func TestTheOldestAndTheExpiredGo(t *testing.T) {
	folder := Folder{Dir: t.TempDir(), MaxBytes: 250}
	save := func(age time.Duration) string {
		file, err := folder.Create("conversation/out-*.txt")
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if _, err := file.Write(make([]byte, 100)); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(file.Name(), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		return file.Name()
	}
	stays := map[string]bool{save(Lifetime + time.Hour): false, save(3 * time.Hour): false, save(2 * time.Hour): true, save(time.Hour): true}
	folder.Trim()
	for name, want := range stays {
		if _, err := os.Stat(name); (err == nil) != want {
			t.Errorf("%s: staying is not %v", name, want)
		}
	}
}
