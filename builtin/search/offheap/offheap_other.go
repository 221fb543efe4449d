//go:build !linux

package offheap

func reserve(size int) ([]byte, error) { return make([]byte, size), nil }

func release([]byte) {}
