//go:build !linux

package index

func lowerPriority() {}
