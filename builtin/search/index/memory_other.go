//go:build !linux

package index

func reserve(words int) ([]uint64, error) { return make([]uint64, words), nil }

func release([]uint64) {}

func lowerPriority() {}
