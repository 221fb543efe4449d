package offheap

import "golang.org/x/sys/unix"

func reserve(size int) ([]byte, error) {
	block, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err == nil {
		_ = unix.Madvise(block, unix.MADV_HUGEPAGE) // without it, access is only slower
	}
	return block, err
}

func release(block []byte) {
	_ = unix.Munmap(block) // fails only for what reserve did not return
}
