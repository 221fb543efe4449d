//go:build unix

package sandbox

import (
	"slices"
	"testing"
)

func TestForbiddingWritesNeitherHidesNorShowsAFolder(t *testing.T) {
	work, other := t.TempDir(), t.TempDir()
	got := plan(hidden, []place{{Path: work, Use: writable, rank: workdir}, {Path: work, Use: readOnly}, {Path: other, Use: readOnly}}).Places
	if want := []place{{Path: work, Use: revealed}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
