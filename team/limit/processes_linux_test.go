package limit

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAMemoryFileCountsOnceByWhatItHolds(t *testing.T) {
	const size = 32 << 20
	_, before := usage(os.Getpid())
	fd, err := unix.MemfdCreate("held", 0)
	if err != nil {
		t.Skip(err)
	}
	defer unix.Close(fd)
	twin, err := unix.Dup(fd)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(twin)
	if unix.Fallocate(fd, 0, 0, size) != nil || unix.Ftruncate(fd, 10*size) != nil {
		t.Fatal("the file could not be filled")
	}
	if _, after := usage(os.Getpid()); after-before < size*3/4 || after-before > size*3/2 {
		t.Errorf("%d bytes count as %d", size, after-before)
	}
}
