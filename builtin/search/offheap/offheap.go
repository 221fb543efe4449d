// Package offheap hands out large blocks that the garbage collector does not
// count, so that they neither double its target nor linger after use.
package offheap

import "unsafe"

// Make returns n zeroed values, which take no memory until they are written.
func Make[T byte | uint64](n int) ([]T, error) {
	block, err := reserve(n * int(unsafe.Sizeof(T(0))))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&block[0])), n), nil
}

// Free gives back what Make returned. No part of it may be used afterwards.
func Free[T byte | uint64](values []T) { release(Bytes(values)) }

// Bytes is the memory that values take. They must hold no pointer.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}
